def test_a_login_finds_the_toolkit_and_its_nccl(host):
    assert "release 13.0," in host.check_output("bash -lc 'nvcc --version'")
    assert "2.28.3-1+cuda13.0" in host.check_output("cat /usr/include/nccl.h")


def test_dcgm_runs_and_has_the_plugins_for_the_new_driver(host):
    assert "8 GPUs found" in host.check_output("dcgmi discovery -l")
    assert host.file("/usr/libexec/datacenter-gpu-manager-4/plugins/cuda13").is_directory
