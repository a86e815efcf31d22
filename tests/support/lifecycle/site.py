"""The sites that histories play at. Each has three GPU nodes and a head node."""

from dataclasses import dataclass

HEAD = "head"
GPU_COUNTS = {"n1": 2, "n2": 1, "n3": 1}
SCHEDULER_SECRET, ACCEPTANCE_SECRET = "jwt-0f3b9c1d7e", "token-5a8e2d4c61"


class ByHost(dict):
    """A variable that the inventory sets for single hosts."""


RACKS = ByHost(n1=7, n2="7", n3=8)


@dataclass(frozen=True)
class Site:
    has_slurm: bool = True
    # Slurm's programs run on the head node.
    delegates: bool = False
    batch_size: str | None = None
    return_to_service: int = 2
    saves_power: bool = False

    @classmethod
    def chosen_by(cls, dice):
        has_slurm = dice.random() < 0.9
        return cls(
            has_slurm=has_slurm,
            delegates=has_slurm and dice.random() < 0.25,
            batch_size=dice.choice([None, "50%", "2"]),
            return_to_service=dice.choice([0, 2, 2]),
            saves_power=has_slurm and dice.random() < 0.12,
        )

    @property
    def variables(self):
        variables = {"busy_timeout": 20, "reboot_timeout": 300, "monitor_enabled": True}
        variables |= {"batch_size": self.batch_size} if self.batch_size else {}
        variables |= {"accept_environment": {"TOKEN": ACCEPTANCE_SECRET}, "benchmark_samples": 5}
        if self.has_slurm:
            variables |= {"drain_method": "slurm", "drain_environment": {"SLURM_JWT": SCHEDULER_SECRET}}
        return variables | ({"drain_delegate": HEAD} if self.delegates else {})

    @property
    def budget(self):
        """A half of three GPU hosts is one. It would be two if the head node counted."""
        return 2 if self.batch_size == "2" else 1
