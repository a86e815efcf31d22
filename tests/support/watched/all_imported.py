"""For a server that lasts: it also imports what the core leaves until it is needed."""

from support.pythons import PROJECT
from support.watched.imported import RUNTIME

_CORE = PROJECT / "plugins/module_utils"
for _path in _CORE.glob("_*/**/*.py"):
    RUNTIME.import_module(".".join(_path.relative_to(_CORE).with_suffix("").parts).removesuffix(".__init__"))
