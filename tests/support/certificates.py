"""A private certificate authority, made with the openssl program."""

import ssl
import subprocess


class Authority:
    def __init__(self, folder, *, with_key_usage=True):
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        self.file = folder / "ca.crt"
        self._openssl(
            *self._new_key("ca"),
            *("-x509", "-days", "3650", "-out", "ca.crt"),
            *("-addext", "keyUsage=critical,keyCertSign") * with_key_usage,
        )

    def issue(self, name, *, expired=False, address="127.0.0.1"):
        """Write NAME.crt and NAME.key, over any that exist, and return their paths."""
        self._openssl(*self._new_key(name), "-out", "request")
        extensions = f"subjectAltName=IP:{address}\nauthorityKeyIdentifier=keyid\n"
        (self.folder / "extensions").write_text(extensions)
        self._openssl(
            *("x509", "-req", "-in", "request", "-CA", "ca.crt", "-CAkey", "ca.key"),
            *("-CAcreateserial", "-extfile", "extensions", "-out", f"{name}.crt"),
            *("-days", "-1" if expired else "30"),
        )
        return self.folder / f"{name}.crt", self.folder / f"{name}.key"

    def client_context(self, name):
        context = ssl.create_default_context(cafile=self.file)
        context.load_cert_chain(*self.issue(name))
        return context

    def broker_options(self, **how):
        certificate, key = self.issue("broker", **how)
        return [f"cafile {self.file}", f"certfile {certificate}", f"keyfile {key}"]

    def _new_key(self, name):
        curve = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256")
        return "req", *curve, "-nodes", "-keyout", f"{name}.key", "-subj", f"/CN={name}"

    def _openssl(self, *arguments):
        subprocess.run(["openssl", *arguments], cwd=self.folder, check=True, capture_output=True)
