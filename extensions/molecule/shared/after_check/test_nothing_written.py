def test_no_gpu_package_or_service_was_touched(hosts):
    assert {name: host.writes() for name, host in hosts.items()} == {name: [] for name in hosts}


def test_the_collection_left_no_files(hosts):
    for host in hosts.values():
        assert host.run("ls -d /etc/gpufleet /var/lib/gpufleet /usr/local/lib/gpufleet").stdout == ""
