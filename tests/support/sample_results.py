"""Made-up values of `gpu_result`, for testing the report and for its screenshot. Nothing here was measured."""

import random

H100 = "NVIDIA H100 80GB HBM3"
MIXED = [("2g.20gb", 0, 2), ("1g.10gb", 2, 1), ("1g.10gb", 3, 1), ("3g.40gb", 4, 4)]
SEVEN = [("1g.10gb", start, 1) for start in range(7)]
METRICS = [("memory_bandwidth", "GB/s", 2600), ("host_to_device", "GB/s", 54), ("compute", "Gop/s", 16000)]
OLD, NEW = "570.172.08", "580.178.04"


def gpu(index, layout=(), busy=(), **changes):
    return {
        "index": index,
        "pci_address": f"0000:{0x19 + 0x20 * index:02x}:00.0",
        "name": H100,
        "error": None,
        "ecc": True,
        "mig": bool(layout),
        "power_limit": 700,
        "units": 8,
        "instances": [{"profile": name, "start": at, "size": size, "busy": at in busy} for name, at, size in layout],
        **changes,
    }


def host(gpus=None, driver=NEW, **changes):
    return {
        "platform": "xe9680",
        "instance_type": None,
        "driver": driver,
        "kernel_module": "open",
        "fabric_manager": driver,
        "gpus": [gpu(index) for index in range(8)] if gpus is None else gpus,
        **changes,
    }


def step(resource="driver", target="host", summary=f"replace {OLD} with {NEW}", interrupts="host"):
    return {"resource": resource, "target": target, "summary": summary, "interrupts": interrupts}


def finding(status, check, message, advice="", target="host"):
    return {"check": check, "target": target, "status": status, "message": message, "advice": advice}


def series(index, samples, metric="memory_bandwidth", unit="GB/s", baseline=None):
    return {
        "device": f"GPU-{index}",
        "label": f"GPU {index}",
        "metric": metric,
        "unit": unit,
        "samples": samples,
        "median": sorted(samples)[len(samples) // 2],
        "baseline": baseline,
    }


def result(status="ok", msg="", steps=(), **more):
    return {"status": status, "msg": msg, "steps": list(steps), **more}


def benchmark(dice, slow=None):
    def run(slow):
        for metric, unit, usual in METRICS:
            for index in range(8):
                low, high = (0.46, 0.9) if index == slow and usual > 100 else (0.98, 1.02)
                yield series(index, [round(usual * dice.uniform(low, high), 1) for _ in range(10)], metric, unit, usual)

    return {"before": list(run(None)), "after": list(run(slow))}


def sample_rollout(size=8, start=1_800_000_000):
    """That rollout with its timeline, and one more host, which has a GPU to be replaced."""
    fleet = sample_fleet(size)
    turns = [each for each in fleet.values() if each["status"] == "changed"]
    for number, each in enumerate([*turns, *(each for each in fleet.values() if each["status"] == "failed")]):
        draining = 3000 + (number - 1) // 2 * 1500 if number else 0
        out = draining + 180 + 240 * (number % 3)
        moments = {"queued": 0, "draining": draining, "out": out, "ended": out + 780}
        moments |= {"back": out + 780} if each in turns else {}
        moments |= {} if number else {"soaking": out + 780, "ended": 3000}
        each["timeline"] = {key: start + seconds for key, seconds in moments.items()}
        each["limit"] = "The pace is set by gpu_batch_size, at 2 at a time."
        if each not in turns:
            each["service"] = {"takes_jobs": False, "out_by": "gpufleet", "reason": "", "since": start + draining}
    worn = "GPU 2 has had more errors in its SRAM than NVIDIA allows."
    advice = "Take the GPU out of service, and ask its vendor for a replacement."
    found = [finding("failure", "sram", worn, advice, "GPU 2") | {"remedy": "replace"}]
    service = {"takes_jobs": False, "out_by": "self-check", "reason": "", "since": start - 5400}
    fleet[f"gpu-{size + 1:02}"] = result(
        "held", worn, findings=found, sick=True, host=host(driver=OLD), service=service
    )
    for each in fleet.values():
        each["host"]["kernel"] = "6.8.0-90-generic"
    return fleet


def sample_fleet(size):
    """A driver rollout in which the last host to be changed came back slower."""
    dice = random.Random(0)
    passes = [finding("pass", check, "As expected.") for check in ("gpu_count", "driver", "fabric", "cuda", "xid")]

    def sliced(busy=()):
        return [gpu(index, MIXED if index < 4 else SEVEN, busy if index < 4 else ()) for index in range(8)]

    def changed(gpus=None, findings=()):
        return result(
            "changed", "", [step()], host=host(gpus), findings=[*passes, *findings], benchmark=benchmark(dice)
        )

    slow = "GPU 5 is slower than before the change."
    narrow = "GPU 2 has a PCIe link of x8, and can do x16."
    unusual = [
        result(
            "failed",
            slow,
            [step()],
            rolled_back=True,
            host=host(driver=OLD),
            findings=[*passes, finding("failure", "benchmark", slow, "Check its cooling and power.", "GPU 5")],
            benchmark=benchmark(dice, slow=5),
        ),
        result("deferred", "A job was still running after 30 minutes.", [step()], host=host(sliced((0, 4)), OLD)),
        changed(findings=[finding("warning", "pcie", narrow, "Reseat the GPU.", "GPU 2")]),
        result("not_started", "The rollout stopped.", [step()], host=host(driver=OLD)),
        changed(sliced()),
        result(
            host=host([gpu(0, name="NVIDIA A10G", mig=None, units=None)], platform="aws", instance_type="g5.xlarge")
        ),
    ]
    usual = (changed(sliced() if number % 2 else None) for number in range(size - len(unusual)))
    return {f"gpu-{number + 1:02}": each for number, each in enumerate([*usual, *unusual][:size])}
