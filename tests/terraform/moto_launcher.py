"""Starts moto, with two faults of its check of signatures mended. Every request is still checked."""

from urllib.parse import quote, unquote

from moto.iam.access_control import IAMRequestBase
from moto.server import main

create_request = IAMRequestBase._create_aws_request


def create_as_sent(self):
    request = create_request(self)
    # With no body, moto would hash the parameters that it parsed.
    if not self._body and not int(self._headers.get("Content-Length") or 0):
        request.data = b""
    return request


def check_signature(self):
    given = self._get_string_between("Signature=", ",", self._headers["Authorization"])
    # S3 and S3 Control sign a path encoded once. Moto half decodes the one, and encodes the other again.
    if self._service == "s3":
        path, mark, query = self._path.partition("?")
        plain = unquote(path)
        self._path = (plain if path.startswith("/v20180820/") else quote(plain)) + mark + query
    if given != self._calculate_signature():
        self._raise_signature_does_not_match()


IAMRequestBase._create_aws_request = create_as_sent
IAMRequestBase.check_signature = check_signature
main()
