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
REACHABLE = "https://git.example.com/you/gpus.git"
# By endpoint: the type of its objects, the plain fields that a POST takes, and its references.
_ENDPOINTS = {
    "organizations": ("organization", "", ""),
    "projects": ("project", "scm_type scm_url scm_branch allow_override", "organization"),
    "execution_environments": ("execution_environment", "image pull", "organization"),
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
    **{name: (name[:-1], "", "") for name in _UNUSED},
}
_RELATIONS = {
    "project": ("update",),
    "job_template": ("credentials", "survey_spec"),
    "workflow_job_template": ("workflow_nodes", "survey_spec"),
    "workflow_job_template_node": ("success_nodes", "create_approval_template"),
}


class Awx:
    """`objects` holds what was imported, by ID, with what was posted to its relations under `posted`."""

    def __init__(self):
        self.objects, self.git_answers = {}, True
        self._save("organizations", {"name": "Default"})
        self._save("credential_types", {"name": "Machine", "kind": "ssh"})
        self._save("credential_types", {"name": "Amazon Web Services", "kind": "cloud"})

    def of_type(self, kind):
        return [each for each in self.objects.values() if each["type"] == kind]

    def named(self, kind, name):
        return next(each for each in self.of_type(kind) if each["name"] == name)

    def wait_for_approval(self):
        approval = self._save("workflow_approvals", {"name": "Approve the GPU plan"})
        approval["status"] = "pending"
        return approval

    def answer(self, request):
        status, body = self._route(request)
        return status, body, {"Allow": "GET, POST, OPTIONS"}

    def _route(self, request):
        if request.path == "/api/":
            return 200, {"available_versions": {"v2": f"{_ROOT}/"}}
        if request.path == f"{_ROOT}/":
            return 200, {name.replace("inventories", "inventory"): f"{_ROOT}/{name}/" for name in _ENDPOINTS}
        endpoint, number, relation = re.fullmatch(rf"{_ROOT}/(\w+)/(?:(\d+)/)?(?:(\w+)/)?", request.path).groups()
        if relation == "workflow_nodes":
            return self._list(request, "workflow_job_template_nodes", workflow_job_template=int(number))
        if relation == "update":
            return 202, self._sync(self.objects[int(number)])
        if relation:
            return self._relate(request, self.objects[int(number)], relation)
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
                return 400, {"playbook": ["Playbook not found for project."]}
            return 201, self._save(endpoint, request.body | parent)
        return 200, _page([each for each in self.of_type(kind) if request.query.items() <= each.items()])

    def _replace(self, found, request):
        """A PUT resets what it leaves out."""
        _kind, plain, _references = next(each for each in _ENDPOINTS.values() if each[0] == found["type"])
        found.update(dict.fromkeys(plain.split() * (request.method == "PUT")) | request.body)
        if "scm_url" in request.body:
            self._sync(found)

    def _sync(self, project):
        project["status"] = "successful" if project["scm_url"] == REACHABLE and self.git_answers else "failed"
        return {}

    def _relate(self, request, owner, relation):
        posted = owner["posted"]
        if relation == "create_approval_template":
            owner["unified_job_template"] = -1
            for approval in self.of_type("workflow_approval"):
                approval["status"] = "failed"
        if request.method == "GET":
            return 200, _page([self.objects[number] for number in posted.get(relation, [])])
        if "id" in request.body:
            posted.setdefault(relation, []).append(request.body["id"])
            return 204, b""
        posted[relation] = request.body
        return 200, {}

    def _save(self, endpoint, fields):
        kind, _plain, references = _ENDPOINTS[endpoint]
        number = max(self.objects, default=0) + 1
        url = f"{_ROOT}/{endpoint}/{number}/"
        # A template has its project's organization. An inventory source shows none.
        if owner := fields.get("project"):
            fields["organization"] = self.objects[owner]["organization"]
        linked = (name for name in (*references.split(), "organization", "workflow_job_template") if fields.get(name))
        related = {name: self.objects[fields[name]]["url"] for name in linked}
        related |= {name: f"{url}{name}/" for name in _RELATIONS.get(kind, ())}
        state = {"id": number, "type": kind, "url": url, "related": related, "posted": {}, "status": "successful"}
        self.objects[number] = fields | state
        if kind == "project":
            self._sync(self.objects[number])
        return self.objects[number]


def _page(results):
    return {"count": len(results), "next": None, "results": results}
