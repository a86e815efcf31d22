"""What happens on the hosts: jobs, faults, work by hand, and hosts and disks that break."""

import math

from support.lifecycle.moves.choosing import happen, mishap, move, pick
from support.lifecycle.nodes import FAULTS

_STORED = ("hold", "drain", "change", "last_change", "repairs", "halt", "maintenance")


@move(4)
def job_starts(world, dice):
    """The scheduler's, with a GPU or without, or one that somebody starts by hand."""
    if dice.random() < 0.7 and (node := pick(world, dice, lambda node: takes_job(world, node))):
        return start_job(world, node, under_slurm=True, on_gpu=dice.random() < 0.5)
    if dice.random() < 0.6 and (node := pick(world, dice, _has_free_gpu)):
        return start_job(world, node, under_slurm=False, on_gpu=True)
    return False


def takes_job(world, node):
    at_slurm = world.at_slurm(node)
    return at_slurm and at_slurm.takes_jobs and node.runs_slurmd and not at_slurm.job


def _has_free_gpu(node):
    gpu = node.gpus[0]
    has_device = not gpu.mig or (gpu.instances and all(each.compute_instances for each in gpu.instances))
    return node.is_up and has_device and not (gpu.lost or node.has_gpu_job)


def start_job(world, node, *, under_slurm, on_gpu):
    known, on_gpu = world.ghost.known[node], on_gpu and bool(_has_free_gpu(node))
    if under_slurm:
        world.at_slurm(node).job = known.job_since = world.ghost.now()
    if on_gpu:
        node.host.inject("busy", gpu=0)
        known.gpu_job_since = world.ghost.now()
    world.tell(f"{node.name}: a job starts {'under Slurm' if under_slurm else 'by hand'}" + ", on GPU 0" * on_gpu)


def _has_job(world, node):
    return node.has_gpu_job or (world.at_slurm(node) and world.at_slurm(node).job)


@move(lambda world: 4 * sum(bool(_has_job(world, node)) for node in world.gpu_nodes))
def job_ends(world, dice):
    end_jobs(world, pick(world, dice, lambda node: _has_job(world, node)))


def end_jobs(world, node):
    node.host.inject("idle")
    if at_slurm := world.at_slurm(node):
        at_slurm.job = None
    world.tell(f"{node.name}: its jobs end")


@move(lambda world: 3.5 / (1 + sum(bool(node.failing_checks) for node in world.gpu_nodes)))
def gpu_falls_sick(world, dice):
    if not (node := pick(world, dice, lambda node: node.is_up)):
        return False
    check = dice.choices(["ecc", "recovery", "gpu_count", "sram"], [4, 2, 1, 2])[0]
    return fall_sick(world, node, check, dice.randrange(len(node.gpus)))


def fall_sick(world, node, check, gpu):
    fault, options = FAULTS[check]
    node.host.inject(fault, gpu=gpu, **options)
    happen(world, node, f"GPU {gpu} gets the fault {fault}")


def _is_faulty(node):
    return node.failing_checks or any(gpu.narrowed_to or gpu.sram_exceeded for gpu in node.gpus)


@move(lambda world: 1.5 * sum(bool(_is_faulty(node)) for node in world.gpu_nodes))
def gpu_recovers(world, dice):
    mend_gpus(world, pick(world, dice, _is_faulty))


def mend_gpus(world, node):
    node.host.inject("clear")
    happen(world, node, "its GPUs are mended")


@mishap(0.7)
def gpu_write_fails(world, dice):
    node = pick(world, dice)
    node.host.inject("fail-write", nth=dice.randint(1, 3))
    happen(world, node, "one of its next GPU writes is to fail")


@mishap(1.5)
def gpus_are_changed_by_hand(world, dice):
    if not (node := pick(world, dice, lambda node: node.is_up and not node.has_gpu_job)):
        return False
    gpu = dice.randrange(len(node.gpus))
    if dice.random() < 0.35 and not node.gpus[gpu].mig:
        return slice_by_hand(world, node, gpu)
    words = dice.choice([("-e", int(not node.gpus[gpu].ecc_pending)), ("-pl", 280), ("mig", "-dci")])
    if words[0] == "-pl":
        node.host.run("nvidia-smi", "-pm", 1, "-i", gpu)
    node.host.run("nvidia-smi", *words, "-i", gpu)
    if words[0] == "mig":
        node.host.run("nvidia-smi", "mig", "-dgi", "-i", gpu)
    world.tell(f"{node.name}: an administrator runs nvidia-smi {words[0]} {words[1]} -i {gpu}")
    node.new_writes()
    return world.ghost.changed_by_hand(node)


def slice_by_hand(world, node, gpu):
    """Nothing makes these instances again at a boot."""
    node.host.run("nvidia-smi", "-mig", 1, "-i", gpu)
    node.host.run("nvidia-smi", "mig", "-cgi", "7g.80gb", "-C", "-i", gpu)
    world.tell(f"{node.name}: an administrator slices GPU {gpu}, and restarts slurmd if it runs")
    node.new_writes()
    world.ghost.changed_by_hand(node)
    if node.runs_slurmd:
        world.start_slurmd(node)


@mishap(0.7)
def administrator_reboots(world, dice):
    if not (node := pick(world, dice, lambda node: node.is_up)):
        return False
    world.tell(f"{node.name}: an administrator reboots it")
    return world.reboot(node)


@move(lambda world: 12 if any(not node.is_up and node.back_at < math.inf for node in world.gpu_nodes) else 1)
def time_passes(world, dice):
    world.tell(f"{(seconds := dice.choice([70, 70, 400]))} s pass")
    world.pass_time(seconds)


@mishap(1.8)
def host_is_lost(world, dice):
    if not (node := pick(world, dice, lambda node: node.is_up and not node.is_lost)):
        return False
    how = dice.choice(["is cut off", "crashes", "is to hang in its next boot", "loses its Python"])
    happen(world, node, how)
    node.is_cut_off, node.has_broken_python = how == "is cut off", how == "loses its Python"
    node.hangs_in_next_boot = how == "is to hang in its next boot"
    return world.reboot(node, stays_down=True) if how == "crashes" else None


@move(lambda world: 9 * sum(node.is_lost for node in world.gpu_nodes))
def host_is_back(world, dice):
    bring_back(world, pick(world, dice, lambda node: node.is_lost))


def bring_back(world, node):
    happen(world, node, "is brought back")
    node.is_cut_off = node.has_broken_python = False
    if not node.is_up:
        world.boot(node)


@mishap(1)
def disk_fills(world, dice):
    node = pick(world, dice)
    fill_disk(world, node, keeps_filling=dice.random() < 0.4)


def fill_disk(world, node, *, keeps_filling):
    node.has_full_disk, node.room = True, None if keeps_filling else 0
    happen(world, node, "its disk is full" + ", and whatever is freed is taken" * keeps_filling)


@mishap(1)
def file_is_damaged(world, dice):
    if not (node := pick(world, dice, lambda node: node.is_up)):
        return False
    paths = [
        *(f"/var/lib/gpufleet/{name}.json" for name in _STORED),
        "/etc/gpufleet/monitor.json",
        "/etc/gpufleet/state.json",
    ]
    if not (paths := [path for path in paths if (node.root / path[1:]).exists() and path not in node.damaged]):
        return False
    path = dice.choice(paths)
    node.damaged[path] = content = (node.root / path[1:]).read_text()
    (node.root / path[1:]).write_text(text := dice.choice(["", content[: len(content) // 2], "{}"]))
    return happen(world, node, f"{path} is {'damaged' if text else 'empty'}")


def has_bad_disk(node):
    return node.has_full_disk or bool(node.damaged)


@move(lambda world: 5 * sum(map(has_bad_disk, world.gpu_nodes)))
def disk_is_mended(world, dice):
    mend_disk(world, pick(world, dice, has_bad_disk))


def mend_disk(world, node):
    for path, content in node.damaged.items():
        (node.root / path[1:]).write_text(content)
    node.has_full_disk, node.damaged = False, {}
    happen(world, node, "its disk has room, and its files are repaired")
