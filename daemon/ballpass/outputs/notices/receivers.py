"""Apprise's URLs, and sending to one. They hold secrets, so no message here quotes any part."""

import re
from dataclasses import dataclass

from apprise import Apprise, AppriseAsset, NotifyFormat

from ballpass.config.credentials import read_urls
from ballpass.config.output_settings import NotifySettings
from ballpass.errors import InputError, RunError
from ballpass.outputs.notices.digest import Letter
from ballpass.outputs.output import silence

MAX_RECEIVERS = 20
silence("apprise", "urllib3")


@dataclass(frozen=True)
class Receiver:
    number: int
    """Its place among the URLs. Its notices wait under this, so mending a URL loses none."""
    service: str
    _apprise: Apprise

    def send(self, letter: Letter) -> None:
        """Raises `RunError`."""
        result = self._apprise.notify(letter.body, letter.title, letter.tone, NotifyFormat.TEXT)
        if not result:
            status = re.search(r"error=(\d{3})\b", " ".join(e.message for e in result.logs()))
            cause = f"HTTP status {status[1]}" if status else "check its address and login"
            raise RunError(f"{self.service} did not take the notice: {cause}")


def read_receivers(settings: NotifySettings) -> list[Receiver]:
    try:
        place, urls = read_urls(settings)
    except InputError as error:
        raise InputError(f"notify.{error}") from error
    if not 0 < len(urls) <= MAX_RECEIVERS:
        raise InputError(f"notify.{place}: it must hold 1 to {MAX_RECEIVERS} URLs, one on a line")
    # With a timeout or `async_mode`, Apprise sends on threads of its own, which the daemon's exit
    # would wait for. Each service still has its sockets' timeouts. Its logos are on the internet.
    asset = AppriseAsset(
        app_id="ballpass",
        app_desc="ballpass",
        image_url_mask="",
        image_url_logo="",
        async_mode=False,
        service_timeout=0,
    )
    receivers = []
    for number, (line, url) in enumerate(urls.items(), 1):
        service = Apprise.instantiate(url, asset)
        if service is None:
            raise InputError(f"notify.{place}: line {line} is no URL that Apprise can use")
        receivers.append(Receiver(number, str(service.service_name), Apprise(service, asset)))
    return receivers
