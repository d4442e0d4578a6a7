"""Only a kernel of the program's own shows that a GPU did the work."""

from rocmports.gpus import evidence

LINE = ":3:rocvirtual.cpp :3140: 1234 us: [pid:7 tid:0x7f] ShaderName : {}\n"


def test_the_runtimes_own_kernels_are_no_evidence(tmp_path):
    log = tmp_path / "hip-kernels_7"
    log.write_text(LINE.format("__amd_rocclr_fillBufferAligned"))
    assert evidence.find([log]) == ""
    log.write_text(log.read_text() + LINE.format("_Z4fillPi"))
    assert evidence.find([log]) == "the HIP runtime launched _Z4fillPi"


def test_of_many_logs_only_the_proof_is_kept(tmp_path):
    logs = [tmp_path / f"hip-kernels_{number}" for number in range(3)]
    for log in logs:
        log.write_text(LINE.format("__amd_rocclr_copyBuffer"))
    assert evidence.keep_one(logs) == logs
    assert sorted(tmp_path.iterdir()) == logs
    for log in logs[1:]:
        log.write_text(LINE.format("_Z4fillPi"))
    assert evidence.find(evidence.keep_one(logs)) == "the HIP runtime launched _Z4fillPi"
    assert list(tmp_path.iterdir()) == [logs[1]]
