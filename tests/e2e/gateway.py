"""Stands between the command line and the emulator, and does what AWS would and the emulator does not.

It makes CloudTrail's record of each change to a bucket, and if a trail is logging, takes it through the deployed rules
to the function. It keeps StackSets, though it deploys none. It adapts the templates as `harness` does those for SAM.
"""

import http.client
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit
from xml.etree import ElementTree
from xml.sax.saxutils import escape

from harness import Bucket, Cloud

CALLS = {
    ("PUT", ""): "CreateBucket",
    ("DELETE", ""): "DeleteBucket",
    ("PUT", "versioning"): "PutBucketVersioning",
    ("PUT", "lifecycle"): "PutBucketLifecycle",
    ("PUT", "tagging"): "PutBucketTagging",
}


def as_logged(element):
    children = {}
    for child in element:
        children.setdefault(child.tag.split("}")[-1], []).append(as_logged(child))
    return {name: each[0] if len(each) == 1 else each for name, each in children.items()} or element.text or ""


def for_emulator(template, where):
    for name, value in {"AWS::AccountId": where.account, "AWS::Region": where.region}.items():
        template = template.replace(f"!Equals [!Ref {name},", f'!Equals ["{value}",')
    template = template.replace("!Ref QueueConcurrency", "5")
    return template.replace("[sqs:SendMessage,", "[sqs:SendMessage, sqs:SendMessageBatch,")


def xml(value):
    if isinstance(value, dict):
        return "".join(f"<{name}>{xml(inner)}</{name}>" for name, inner in value.items())
    if isinstance(value, list):
        return "".join(f"<member>{xml(inner)}</member>" for inner in value)
    return escape(value)


class StackSets:
    """One StackSet, of an organization with these accounts. Those that are `failing` refuse their stacks."""

    def __init__(self):
        self.accounts, self.failing = [], set()
        self.set, self.instances, self.requests = None, {}, []

    def answer(self, form):
        self.requests.append(form)

        def listed(pattern):
            return [value for key, value in form.items() if re.fullmatch(pattern, key)]

        match form["Action"]:
            case "DescribeStackSet":
                return self.set and {"StackSet": self.set}
            case "CreateStackSet" | "UpdateStackSet":
                pairs = zip(listed(r".*\.ParameterKey"), listed(r".*\.ParameterValue"), strict=True)
                parameters = [{"ParameterKey": key, "ParameterValue": value} for key, value in pairs]
                self.set = {"TemplateBody": form["TemplateBody"], "Parameters": parameters}
                places = list(self.instances)
            case "CreateStackInstances":
                places = [(account, region) for account in self.accounts for region in listed(r"Regions\..*")]
            case "DescribeStackSetOperation":
                return {"StackSetOperation": {"Status": "SUCCEEDED"}}
            case "ListStackInstances":
                return {"Summaries": list(self.instances.values())}
        for account, region in places:
            state = {"Status": "OUTDATED", "StatusReason": "An SCP denies it"} if account in self.failing else {}
            self.instances[account, region] = {"Account": account, "Region": region, "Status": "CURRENT"} | state
        return {"OperationId": "1"}


class Gateway(ThreadingHTTPServer):
    def __init__(self, cloud: Cloud):
        super().__init__(("127.0.0.1", 0), Handler)
        self.cloud = cloud
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.stack_sets = StackSets()
        self.records = []
        self.accounts_of_keys = {}
        # A test's own edits of the next templates, as pairs of old and new text.
        self.edits = []
        # A test's own answers, each given once in place of the emulator's: by the call's name, a status and a body.
        self.canned = {}

    def log(self, where, bucket, call, body):
        root = ElementTree.fromstring(body) if body else None
        event = Bucket(where, bucket).event(call, {}, role="operator")
        if root is not None:
            event["detail"]["requestParameters"][root.tag.split("}")[-1]] = as_logged(root)
        self.records.append(event["detail"])
        trails = where.client("cloudtrail")
        names = [trail["TrailARN"] for trail in trails.describe_trails()["trailList"]]
        if any(trails.get_trail_status(Name=name)["IsLogging"] for name in names):
            self.route(where, "default", event)

    def route(self, where, bus, event):
        events = where.client("events")
        for rule in events.list_rules(EventBusName=bus)["Rules"]:
            pattern = rule.get("EventPattern")
            if rule["State"] == "DISABLED" or not pattern or not where.matches(pattern, event):
                continue
            for target in events.list_targets_by_rule(Rule=rule["Name"], EventBusName=bus)["Targets"]:
                _, _, service, region, account, name = target["Arn"].split(":", 5)
                there = self.cloud.at(account, region)
                if service == "events":
                    self.route(there, name.removeprefix("event-bus/"), event)
                else:
                    there.client("lambda").invoke(FunctionName=target["Arn"], Payload=json.dumps(event))


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        gateway = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        key, _, region, service, _ = re.search(r"Credential=([^,]*)", self.headers["Authorization"])[1].split("/")
        where = gateway.cloud.at(gateway.accounts_of_keys.get(key, key), region)
        form = dict(parse_qsl(body.decode(), keep_blank_values=True)) if service in ("cloudformation", "sts") else {}
        action = form.get("Action") or self.headers.get("X-Amz-Target", "").split(".")[-1]

        name = call[1] if service == "s3" and (call := self.call()) else action
        if canned := gateway.canned.pop(name, None):
            return self.reply(canned[0], xml(canned[1]).encode())
        if "StackSet" in action or "StackInstances" in action:
            if result := gateway.stack_sets.answer(form):
                return self.reply(200, xml({f"{action}Response": {f"{action}Result": result}}).encode())
            return self.reply(404, xml({"ErrorResponse": {"Error": {"Code": "StackSetNotFoundException"}}}).encode())
        if action == "LookupEvents":
            name = json.loads(body)["LookupAttributes"][0]["AttributeValue"]
            found = [{"CloudTrailEvent": json.dumps(it)} for it in gateway.records if it["eventName"] == name]
            return self.reply(200, json.dumps({"Events": found}).encode())
        if action == "CreateChangeSet":
            template = for_emulator(form["TemplateBody"], where)
            for old, new in gateway.edits:
                template = template.replace(old, new)
            body = urlencode(form | {"TemplateBody": template}).encode()
            # The edit spoils a role's signature, so the request goes on as one of the account's root user.
            self.headers.replace_header("Authorization", self.headers["Authorization"].replace(key, where.account))
            del self.headers["X-Amz-Security-Token"]

        status, answer, headers = self.pass_on(body)
        if action == "AssumeRole" and status == 200:
            issued = re.search(r"<AccessKeyId>(\w+)", answer.decode())[1]
            gateway.accounts_of_keys[issued] = form["RoleArn"].split(":")[4]
        self.reply(status, answer, headers)
        if service == "s3" and status < 300 and (call := self.call()):
            threading.Thread(target=gateway.log, args=(where, *call, body), daemon=True).start()
        return None

    do_GET = do_PUT = do_POST = do_DELETE = serve

    def call(self):
        """The bucket, and CloudTrail's name for what this request did to it."""
        url = urlsplit(self.path)
        path = unquote(url.path).strip("/")
        if self.command == "POST" and path.startswith("v20180820/tags/"):
            return path.split(":")[-1], "TagResource"
        name = CALLS.get((self.command, url.query.rstrip("=")))
        return (path, name) if name and "/" not in path else None

    def pass_on(self, body):
        emulator = http.client.HTTPConnection(urlsplit(self.server.cloud.endpoint).netloc)
        headers = {name: value for name, value in self.headers.items() if name.lower() != "content-length"}
        emulator.request(self.command, self.path, body, headers)
        response = emulator.getresponse()
        answer = response.read()
        emulator.close()
        return response.status, answer, response.getheaders()

    def reply(self, status, body, headers=()):
        self.send_response_only(status)
        for name, value in headers:
            if name.lower() not in ("content-length", "transfer-encoding", "connection"):
                self.send_header(name, value)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
