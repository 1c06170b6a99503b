"""As much of S3 as rescue and its peers call, for one bucket. It checks no signature."""

import asyncio
import time
from bisect import bisect_left
from collections.abc import Mapping
from itertools import islice
from xml.etree import ElementTree

from aiohttp import web

from account import ACCOUNT
from versions import BLOCK_OBJECTS, EXPIRED, JUST_NOW, Listed, Versions, version_id, written

PAGE_SECONDS, CALL_SECONDS = 0.200, 0.020
PAGE = 1000
ETAG = "0cc175b9c0f1b6a831c399e269772661"
OWNER = f"<Owner><ID>{'0' * 64}</ID></Owner>"
DATA = f"<ETag>&quot;{ETAG}&quot;</ETag><Size>1</Size>{OWNER}<StorageClass>STANDARD</StorageClass>"


def xml(root: str, inner: str, status: int = 200) -> web.Response:
    return web.Response(status=status, text=f"<{root}>{inner}</{root}>", content_type="application/xml")


def element(versions: Versions, listed: Listed) -> str:
    n, key, entry = listed
    if not entry:
        return f"<CommonPrefixes><Prefix>{key}</Prefix></CommonPrefixes>"
    name, rest = ("DeleteMarker", OWNER) if entry == "m" else ("Version", DATA)
    is_latest = "true" if versions.stack(n)[0] == entry else "false"
    return (
        f"<{name}><Key>{key}</Key><VersionId>{version_id(n, entry)}</VersionId><IsLatest>{is_latest}"
        f"</IsLatest><LastModified>{written(n, entry)}</LastModified>{rest}</{name}>"
    )


class Prepared:
    """The listing of a bucket that nobody changes, written out beforehand.

    To write a page takes this server longer than it takes a fast client to read it, so the server would set the pace.
    """

    def __init__(self, versions: Versions) -> None:
        self.listed = list(versions.walk("", "", "", ""))
        self.elements = [element(versions, listed) for listed in self.listed]

    def page(self, first: Listed | None, size: int) -> tuple[list[Listed], list[str]]:
        """The entries from `first` on, with one to spare if there are more, and the XML of those that fit."""
        if first is None:
            return [], []
        start = self.listed.index(first, bisect_left(self.listed, first[0], key=lambda listed: listed[0]))
        return self.listed[start : start + size + 1], self.elements[start : start + size]


class Endpoint:
    def __init__(self, versions: Versions, prepared: Prepared | None = None) -> None:
        self.versions = versions
        self.prepared = prepared
        self.list_calls = 0

    async def handle(self, request: web.BaseRequest) -> web.Response:
        """The time that it takes to make a reply is part of the delay."""
        arrived = time.perf_counter()
        body = await request.read()
        bucket, _, key = request.path[1:].partition("/")
        if not bucket:
            identity = f"<Arn>arn:aws:iam::{ACCOUNT}:user/bench</Arn>"
            return xml("GetCallerIdentityResponse", f"<GetCallerIdentityResult>{identity}</GetCallerIdentityResult>")
        seconds, reply = (CALL_SECONDS, self.object(request, key)) if key else self.bucket(request.query, body)
        await asyncio.sleep(arrived + seconds - time.perf_counter())
        return reply

    def bucket(self, query: Mapping[str, str], body: bytes) -> tuple[float, web.Response]:
        if "versions" in query:
            self.list_calls += 1
            return PAGE_SECONDS, self.list_versions(query)
        if "list-type" in query:
            return PAGE_SECONDS, self.list_current(query)
        if "delete" in query:
            objects = ElementTree.fromstring(body).findall("{*}Object")
            for each in objects:
                self.versions.delete(each.findtext("{*}Key", ""), each.findtext("{*}VersionId", ""))
            return max(CALL_SECONDS, PAGE_SECONDS * len(objects) / PAGE), xml("DeleteResult", "")
        if "versioning" in query:
            return CALL_SECONDS, xml("VersioningConfiguration", "<Status>Enabled</Status>")
        for setting, code in (("lifecycle", "NoSuchLifecycleConfiguration"), ("tagging", "NoSuchTagSet")):
            if setting in query:
                return CALL_SECONDS, xml("Error", f"<Code>{code}</Code>", 404)
        return CALL_SECONDS, xml("LocationConstraint", "")

    def list_versions(self, query: Mapping[str, str]) -> web.Response:
        asked = [query.get(name, "") for name in ("prefix", "delimiter", "key-marker", "version-id-marker")]
        size = min(PAGE, int(query.get("max-keys", PAGE)))
        walk = self.versions.walk(*asked)
        if self.prepared and not any(asked[:2]):
            page, elements = self.prepared.page(next(walk, None), size)
        else:
            page = list(islice(walk, size + 1))
            elements = [element(self.versions, listed) for listed in page[:size]]
        parts = ["<IsTruncated>false</IsTruncated>"]
        if len(page) > size:
            n, key, entry = page[size - 1]
            version = f"<NextVersionIdMarker>{version_id(n, entry)}</NextVersionIdMarker>" if entry else ""
            parts = [f"<IsTruncated>true</IsTruncated><NextKeyMarker>{key}</NextKeyMarker>{version}"]
        # No key here has a character that the encoding changes.
        parts += ["<EncodingType>url</EncodingType>"] * ("encoding-type" in query)
        return xml("ListVersionsResult", "".join(parts + elements))

    def list_current(self, query: Mapping[str, str]) -> web.Response:
        asked = [query.get(name, "") for name in ("prefix", "delimiter", "continuation-token")]
        walk = (
            (n, key, entry)
            for n, key, entry in self.versions.walk(asked[0], asked[1], asked[2], "")
            if not entry or (entry != "m" and self.versions.stack(n)[0] == entry)
        )
        page = list(islice(walk, min(PAGE, int(query.get("max-keys", PAGE)))))
        parts = ["<IsTruncated>false</IsTruncated>"]
        if next(walk, None):
            parts = [f"<IsTruncated>true</IsTruncated><NextContinuationToken>{page[-1][1]}</NextContinuationToken>"]
        parts += [
            f"<Contents><Key>{key}</Key><LastModified>{written(n, entry)}</LastModified>{DATA}</Contents>"
            if entry
            else f"<CommonPrefixes><Prefix>{key}</Prefix></CommonPrefixes>"
            for n, key, entry in page
        ]
        return xml("ListBucketResult", "".join(parts))

    def object(self, request: web.BaseRequest, key: str) -> web.Response:
        n = self.versions.find(key)
        version = request.query.get("versionId", "")
        if request.method == "DELETE":
            self.versions.delete(key, version)
            return web.Response(status=204)
        if n is not None and "x-amz-copy-source" in request.headers:
            self.versions.copied.add(n)
            return xml("CopyObjectResult", f"<ETag>&quot;{ETAG}&quot;</ETag><LastModified>{JUST_NOW}</LastModified>")
        if n is None or (version or self.versions.stack(n))[0] == "m":
            return xml("Error", "<Code>NoSuchKey</Code>", 404)
        if "tagging" in request.query:
            tag = "<Tag><Key>deleted</Key><Value>true</Value></Tag>" * (n % BLOCK_OBJECTS in EXPIRED)
            return xml("Tagging", f"<TagSet>{tag}</TagSet>")
        if request.method not in ("GET", "HEAD"):
            raise NotImplementedError(request.method, request.path_qs)
        return web.Response(body=b"a", headers={"ETag": f'"{ETAG}"', "Last-Modified": "Mon, 01 Jan 2024 00:00:00 GMT"})
