"""The objects for AWX, and enough of AWX 24.6's API on loopback for the real awxkit to import them."""

import re

import yaml
from support.modules import PROJECT

IMPORT_FILE = PROJECT / "extensions" / "awx" / "objects.yml"
ASSETS = yaml.safe_load(IMPORT_FILE.read_text())
TEMPLATES = {template["name"]: template for template in ASSETS["job_templates"]}

_ROOT = "/api/v2"
_LAUNCH = "survey_enabled allow_simultaneous ask_limit_on_launch"
_UNUSED = ("users", "teams", "notification_templates", "applications", "schedules", "system_job_templates")
_UNUSED += ("workflow_approvals",)
_CHOICES_OF_ENVIRONMENT = ("execution_environment", "default_environment", "DEFAULT_EXECUTION_ENVIRONMENT")
STOCK_IMAGE = "awx-ee:24.6.1"
REACHABLE = "https://git.example.com/you/gpus.git"
# By endpoint: the type of its objects, the plain fields that a POST takes, and its references.
_ENDPOINTS = {
    "organizations": ("organization", "", ""),
    "projects": ("project", "scm_type scm_url scm_branch allow_override", "organization"),
    "execution_environments": ("execution_environment", "image pull", "organization credential"),
    "credential_types": ("credential_type", "kind inputs injectors", ""),
    "credentials": ("credential", "inputs", "organization credential_type"),
    "inventories": ("inventory", "variables", "organization"),
    "inventory_sources": (
        "inventory_source",
        "source source_path source_vars overwrite overwrite_vars",
        "inventory source_project credential",
    ),
    "job_templates": (
        "job_template",
        f"playbook job_type diff_mode job_slice_count ask_job_slice_count_on_launch ask_job_type_on_launch {_LAUNCH}",
        "project inventory",
    ),
    "workflow_job_templates": ("workflow_job_template", _LAUNCH, "organization"),
    "workflow_job_template_nodes": ("workflow_job_template_node", "identifier extra_data", "unified_job_template"),
    "workflow_approval_templates": ("workflow_approval_template", "timeout", ""),
    **{name: (name[:-1], "", "") for name in _UNUSED},
}
_RELATIONS = {
    "project": ("update",),
    "job_template": ("credentials", "survey_spec"),
    "workflow_job_template": ("workflow_nodes", "survey_spec"),
    "workflow_job_template_node": ("success_nodes", "create_approval_template"),
}


class Refused(Exception):
    """HTTP 400, with this body."""


class Awx:
    """`objects` holds what was imported, by ID, with what was posted to its relations under `posted`."""

    def __init__(self):
        self.objects, self.git_answers, self._last = {}, True, 0
        self.settings = {"DEFAULT_EXECUTION_ENVIRONMENT": None}
        self.add_organization("Default")
        self._save("credential_types", {"name": "Machine", "kind": "ssh"})
        self._save("credential_types", {"name": "Amazon Web Services", "kind": "cloud"})
        self._save("execution_environments", {"name": "AWX EE (24.6.1)", "image": STOCK_IMAGE})

    def add_organization(self, name):
        return self._save("organizations", {"name": name})

    def of_type(self, kind):
        return [each for each in self.objects.values() if each["type"] == kind]

    def named(self, kind, name):
        return next(each for each in self.of_type(kind) if each["name"] == name)

    def default_environment(self):
        """What any job gets when nothing names one: the stock image, or else the newest global one."""
        shared = [each for each in reversed(self.of_type("execution_environment")) if not each["organization"]]
        return next((each for each in shared if each["image"] == STOCK_IMAGE), shared[0])

    def wait_for_approval(self):
        approval = self._save("workflow_approvals", {"name": "Approve the GPU plan"})
        approval["status"] = "pending"
        return approval

    def answer(self, request):
        try:
            status, body = self._route(request)
        except Refused as refusal:
            status, body = 400, refusal.args[0]
        return status, body, {"Allow": "GET, POST, OPTIONS"}

    def _route(self, request):
        if request.path == "/api/":
            return 200, {"available_versions": {"v2": f"{_ROOT}/"}}
        if request.path == f"{_ROOT}/":
            names = (*_ENDPOINTS, "settings")
            return 200, {name.replace("inventories", "inventory"): f"{_ROOT}/{name}/" for name in names}
        if request.path == f"{_ROOT}/settings/system/":
            return 200, self.settings
        endpoint, number, relation = re.fullmatch(rf"{_ROOT}/(\w+)/(?:(\d+)/)?(?:(\w+)/)?", request.path).groups()
        if relation == "workflow_nodes":
            return self._list(request, "workflow_job_template_nodes", workflow_job_template=int(number))
        if relation == "update":
            return 202, self._sync(self.objects[int(number)])
        if relation:
            return self._relate(request, self.objects[int(number)], relation)
        if request.method == "DELETE":
            self.delete(self.objects[int(number)])
            return 204, b""
        if request.method in ("PUT", "PATCH"):
            self._replace(self.objects[int(number)], request)
        return (200, self.objects[int(number)]) if number else self._list(request, endpoint)

    def _list(self, request, endpoint, **parent):
        kind, plain, references = _ENDPOINTS[endpoint]
        if request.method == "OPTIONS":
            fields = {name: {"type": "string"} for name in f"name description {plain}".split()}
            return 200, {"actions": {"POST": fields | {name: {"type": "id"} for name in references.split()}}}
        if request.method == "POST":
            project = self.objects.get(request.body.get("project"), {})
            if project.get("status") == "failed" and not project.get("allow_override"):
                raise Refused({"playbook": ["Playbook not found for project."]})
            self._check_variables(request.body)
            self._check_name(request.body | {"type": kind})
            return 201, self._save(endpoint, request.body | parent)
        wanted = request.query | parent
        return 200, _page([each for each in self.of_type(kind) if wanted.items() <= each.items()])

    def _check_name(self, found):
        """An execution environment's is unique across the server, whatever its organization."""
        others = (each for each in self.of_type("execution_environment") if each["id"] != found.get("id"))
        if found["type"] == "execution_environment" and any(each["name"] == found["name"] for each in others):
            raise Refused({"name": ["Execution environment with this Name already exists."]})

    def _check_variables(self, node):
        """A node may pass only what its template takes at this moment."""
        template = self.objects.get(node.get("unified_job_template"))
        if template and not template.get("ask_variables_on_launch"):
            survey = template["posted"].get("survey_spec", {}) if template.get("survey_enabled") else {}
            asked = {question["variable"] for question in survey.get("spec", [])}
            if others := sorted(node.get("extra_data", {}).keys() - asked):
                raise Refused({"extra_data": [f"Variables {', '.join(others)} are not allowed on launch."]})

    def delete(self, found):
        """An approval goes with its node, and fails what waits for it. What chose an environment loses that choice."""
        del self.objects[found["id"]]
        for each in (*self.objects.values(), self.settings):
            each.update({field: None for field in _CHOICES_OF_ENVIRONMENT if each.get(field) == found["id"]})
        for node in self.of_type("workflow_job_template_node"):
            node["success_nodes"] = [each for each in node["success_nodes"] if each != found["id"]]
            if node["unified_job_template"] == found["id"]:
                node["unified_job_template"] = None
                del node["related"]["unified_job_template"]
        template = self.objects.get(found.get("unified_job_template"), {})
        if template.get("type") == "workflow_approval_template":
            self.delete(template)
        if found["type"] == "workflow_approval_template":
            for approval in self.of_type("workflow_approval"):
                approval["status"] = approval["status"].replace("pending", "failed")

    def _replace(self, found, request):
        """A PUT resets what it leaves out."""
        if found["type"] == "execution_environment" and request.body.get("organization") not in (
            None,
            found["organization"],
        ):
            raise Refused({"organization": ["Cannot change the organization of an execution environment"]})
        self._check_variables(found | request.body)
        self._check_name(found | request.body)
        _kind, plain, _references = next(each for each in _ENDPOINTS.values() if each[0] == found["type"])
        found.update(dict.fromkeys(plain.split() * (request.method == "PUT")) | request.body)
        self._link(found)
        if "scm_url" in request.body:
            self._sync(found)

    def _sync(self, project):
        project["status"] = "successful" if project["scm_url"] == REACHABLE and self.git_answers else "failed"
        return {}

    def _relate(self, request, owner, relation):
        posted = owner["posted"]
        if relation == "create_approval_template":
            if old := self.objects.get(owner["unified_job_template"]):
                self.delete(old)
            template = self._save("workflow_approval_templates", request.body)
            owner["unified_job_template"] = template["id"]
            self._link(owner)
            return 201, template
        if relation == "survey_spec":
            if request.method == "POST":
                posted[relation] = request.body
            return 200, posted.get(relation, {}) if request.method == "GET" else b""
        members = owner[relation] if relation == "success_nodes" else posted.setdefault(relation, [])
        if request.method == "GET":
            return 200, _page([self.objects[number] for number in members])
        kind = self.objects[request.body["id"]].get("credential_type")
        if kind and any(self.objects[number]["credential_type"] == kind for number in members):
            raise Refused({"error": "Cannot assign multiple credentials of one type."})
        members.append(request.body["id"])
        return 204, b""

    def _link(self, found):
        references = next(each[2] for each in _ENDPOINTS.values() if each[0] == found["type"]).split()
        linked = (name for name in (*references, "organization", "workflow_job_template") if found.get(name))
        found["related"] |= {name: self.objects[found[name]]["url"] for name in linked}

    def _save(self, endpoint, fields):
        kind, _plain, references = _ENDPOINTS[endpoint]
        number = self._last = self._last + 1
        url = f"{_ROOT}/{endpoint}/{number}/"
        # A template has its project's organization. An inventory source shows none.
        if owner := fields.get("project"):
            fields["organization"] = self.objects[owner]["organization"]
        fields = dict.fromkeys(references.split()) | fields
        if kind == "workflow_job_template_node":
            fields = {"extra_data": {}, **fields, "success_nodes": [], "failure_nodes": [], "always_nodes": []}
        related = {name: f"{url}{name}/" for name in _RELATIONS.get(kind, ())}
        state = {"id": number, "type": kind, "url": url, "related": related, "posted": {}, "status": "successful"}
        self.objects[number] = fields | state
        self._link(self.objects[number])
        if kind == "project":
            self._sync(self.objects[number])
        return self.objects[number]


def _page(results):
    return {"count": len(results), "next": None, "results": results}
