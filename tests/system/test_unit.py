"""The service under a real systemd, by the commands of docs/install.md."""

import json
import shutil

import pytest

from support.debian import output_of
from support.installed import assert_demo_results, make, manual_block, manual_command
from support.product import ROOT
from support.systemd import booted

pytestmark = pytest.mark.system

URL = "http://127.0.0.1:8080"
DATA = "/var/lib/event-lstm"
TOKEN = f"{DATA}/admin.token"
SLURM = """
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=slurm
StateSaveLocation=/var/lib/slurm/slurmctld
SlurmdSpoolDir=/var/lib/slurm/slurmd
SlurmctldPidFile=/run/slurmctld.pid
SlurmdPidFile=/run/slurmd.pid
JobCompType=jobcomp/filetxt
JobCompLoc=/var/log/slurm/jobs
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4 RealMemory=65536
PartitionName=main Nodes=ALL Default=YES
"""
CURL = f'curl -sS --fail-with-body --oauth2-bearer "$(<{TOKEN})"'


@pytest.fixture
def machine(bootable, tmp_path):
    """A running Debian without event-lstm. Root's home has the package and the demo."""
    with bootable.copy(tmp_path / "root") as chroot, booted(chroot, tmp_path / "log") as running:
        shutil.copy(ROOT / "scripts/demo", running.path("/root"))
        yield running


def install_package(machine):
    build, install = manual_block("make deb").splitlines()
    assert build == "make deb"  # which `make test-install` has run
    return machine.run(install)


def wait_until_ready(machine, url=URL):
    machine.run(
        f"curl -fs --retry 60 --retry-delay 1 --retry-connrefused {url}/healthz ||"
        " { journalctl -u event-lstm; exit 1; }"
    )


def assert_does_the_main_job(machine, url=URL):
    wait_until_ready(machine, url)
    machine.run(f'./demo "$(command -v event-lstm)" results {url} {TOKEN}')
    assert_demo_results(machine.path("/root/results"))


def unit_says(machine, name):
    return machine.run(f"systemctl show event-lstm --value --property {name}").strip()


def add_drop_in(machine, text):
    folder = machine.path("/etc/systemd/system/event-lstm.service.d")
    folder.mkdir()
    (folder / "override.conf").write_text(text)
    machine.run("systemctl daemon-reload")


def test_the_package_from_install_to_purge(machine):
    assert f"sudo cat {TOKEN}" in install_package(machine)
    assert_does_the_main_job(machine)
    status = machine.run(f"cat /proc/{unit_says(machine, 'MainPID')}/status")
    assert "CapBnd:\t0000000000000000" in status
    assert f"Uid:\t{machine.run('id -u event-lstm').strip()}\t" in status
    machine.run(f"nsenter -m -t {unit_says(machine, 'MainPID')} touch /etc/file", expect=1)

    admin, ada = machine.run(manual_block("token create ada --data")).split()[:2]
    assert json.loads(machine.run(f"curl -sS --oauth2-bearer {ada} {URL}/v1/me"))["user"] == "ada"
    assert machine.run(f"find {DATA} /var/backups/event-lstm ! -user event-lstm") == ""

    machine.run(f"""
        systemctl stop event-lstm
        mv {DATA} /srv/aside
        cp -a /var/backups/event-lstm {DATA}""")
    machine.run(manual_block("EVENT_LSTM_WORKERS=4"))
    wait_until_ready(machine)
    assert "\nevent_lstm_workers 4\n" in machine.run(f"{CURL} {URL}/metrics")

    before = unit_says(machine, "MainPID")
    install_package(machine)  # as an upgrade does
    wait_until_ready(machine)
    assert unit_says(machine, "MainPID") != before
    assert "\nevent_lstm_workers 4\n" in machine.run(f"{CURL} {URL}/metrics")

    journal = machine.run("journalctl -u event-lstm")
    assert "/v1/me" in journal
    assert admin not in journal
    assert ada not in journal

    assert f"{DATA} are kept" in machine.run(manual_command("purge"))
    assert unit_says(machine, "ActiveState") == "inactive"
    assert machine.run("find /etc /usr -name '*event-lstm*'") == ""
    install_package(machine)
    wait_until_ready(machine)
    assert len(json.loads(machine.run(f"{CURL} {URL}/v1/recordings"))["items"]) == 1


def test_make_install_needs_no_checkout_afterwards(machine, built_checkout):
    output_of("cp", "--archive", built_checkout, machine.path("/root/checkout"))
    # That machine has no compiler and no headers, so this can build nothing.
    machine.run(f"cd checkout; {manual_block('make setup').splitlines()[-1]}; rm -r ~/checkout")
    # Root's files from before the first start go to the service's account.
    machine.run(f"event-lstm token create early --data {DATA}")
    machine.run(manual_block("systemd-sysusers"))
    assert_does_the_main_job(machine)
    assert machine.run(f"find {DATA} ! -user event-lstm") == ""

    machine.run(manual_command("disable"))
    make(built_checkout, "uninstall", f"DESTDIR={machine.path('/')}")
    assert machine.run("find /etc /usr -name '*event-lstm*'") == ""
    assert machine.path(TOKEN).exists()


def test_a_stop_lets_an_upload_finish(machine):
    install_package(machine)
    wait_until_ready(machine)
    answer = machine.run(f"""
        event-lstm simulate -o scene.raw >/dev/null
        {{
            head -c 100000 scene.raw
            until [ "$(ls {DATA}/files/scratch)" ]; do sleep 0.05; done
            systemctl stop --no-block event-lstm
            until journalctl -u event-lstm | grep stopping >/dev/null; do sleep 0.05; done
            tail -c +100001 scene.raw
        }} | {CURL} -X POST -T - {URL}/v1/recordings
        systemctl stop event-lstm""")
    assert json.loads(answer)["bytes"] == machine.path("/root/scene.raw").stat().st_size
    assert unit_says(machine, "Result") == "success"


def test_tls_with_a_key_that_only_root_reads(machine):
    machine.run("""
        openssl req -x509 -newkey ed25519 -noenc -subj /CN=localhost \\
            -keyout /etc/ssl/private/event-lstm.key -out /etc/ssl/certs/event-lstm.pem
        chmod 600 /etc/ssl/private/event-lstm.key
        echo cacert=/etc/ssl/certs/event-lstm.pem >.curlrc""")
    add_drop_in(machine, manual_block("LoadCredential"))
    install_package(machine)
    assert_does_the_main_job(machine, "https://localhost:8443")


def test_jobs_go_from_the_sandbox_to_slurm_over_a_share(machine):
    machine.path("/etc/slurm/slurm.conf").write_text(SLURM)
    machine.path("/etc/slurm/cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")  # lies idle
    # glibc resolves no IPv4 address for Slurm while 127.0.0.1 is the only one.
    machine.run("""
        hostname localhost
        ip address add 127.0.0.2/8 dev lo
        systemctl start munge slurmctld slurmd
        useradd --system --user-group --uid 777 event-lstm
        install -d -o event-lstm -m 700 /share/event-lstm""")
    # The demo's jobs are small enough to stay local otherwise.
    add_drop_in(
        machine, manual_block("ReadWritePaths") + "Environment=EVENT_LSTM_SLURM_MIN_CORE_SECONDS=0"
    )
    install_package(machine)
    assert_does_the_main_job(machine)
    assert "UserId=event-lstm(777)" in machine.run("cat /var/log/slurm/jobs")
    assert machine.run("find /share/event-lstm/blobs -type f -uid 777") != ""
    machine.run(manual_block("token create ada --data"))
