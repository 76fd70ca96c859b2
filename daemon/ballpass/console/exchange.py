"""Reads requests within bounds, and builds replies."""

from typing import TypeVar
from urllib.parse import quote

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

T = TypeVar("T")
MAX_BODY_BYTES = 32_768
JSON = "application/json"


def reply(content: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(content), status, media_type=JSON)


def refusal(error: HTTPException) -> Response:
    # A path in the text may hold bytes that are no text.
    response = reply({"error": error.detail.encode(errors="replace").decode()}, error.status_code)
    response.headers.update(error.headers or {})
    return response


def named(name: str, disposition: str = "attachment") -> dict[str, str]:
    return {"content-disposition": f"{disposition}; filename*=UTF-8''{quote(name, safe='')}"}


def read_query(request: Request, shape: type[T]) -> T:
    try:
        return msgspec.convert(dict(request.query_params), shape, strict=False)
    except msgspec.ValidationError as error:
        raise HTTPException(400, f"the query is wrong: {error}") from error


async def read_json(request: Request, shape: type[T], most_bytes: int = MAX_BODY_BYTES) -> T:
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != JSON:
        raise HTTPException(415, f"the body's Content-Type must be {JSON}")
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > most_bytes:
            raise HTTPException(413, f"the body may hold at most {most_bytes:,} bytes")
    try:
        return msgspec.json.decode(body, type=shape)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise HTTPException(400, f"the body is wrong: {error}") from error
