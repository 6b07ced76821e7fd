# SPDX-License-Identifier: GPL-2.0
"""Where sources and packages come from."""

import shutil

from .sandbox import CORE, Sandbox, snapshot, write


class Sources(Sandbox):
    def test_a_tarball_and_its_tree_are_one_base(self):
        before = snapshot(self.linux)
        self.save_two_patches()
        base = self.git("rev-parse", "base")
        tarball = shutil.make_archive(self.top / "linux", "gztar", self.top, self.linux.name)
        self.make_tree(f"LINUX_SRC={tarball}")
        self.assertEqual(self.git("rev-parse", "base"), base)
        self.assertEqual(snapshot(self.linux), before)

    def test_a_git_tree_gives_its_tracked_files_and_is_not_touched(self):
        self.git("init", cwd=self.linux)
        self.git("add", "--force", ".", cwd=self.linux)
        write(self.linux, {"vmlinux": "built"})
        before = snapshot(self.linux)
        self.save_two_patches()
        self.assertFalse((self.tree / "vmlinux").exists())
        self.assertEqual(snapshot(self.linux), before)

    def test_changes_to_the_source_are_seen(self):
        self.save_two_patches()
        write(self.linux, {"README": "read me\n"})
        (self.linux / "MAINTAINERS").unlink()
        self.make_tree()
        self.assertTrue((self.tree / "README").exists())
        self.assertFalse((self.tree / "MAINTAINERS").exists())
        self.assertIn("five", (self.tree / CORE).read_text())

    def test_wrong_sources(self):
        self.refused("tree", f"LINUX_SRC={self.top}/qemu", saying="not the source of linux")
        self.refused("tree", f"LINUX_SRC={self.linux}/Makefile", saying="cannot unpack")
        self.make_tree()

    def test_an_unreachable_mirror(self):
        (self.top / "empty").mkdir()
        settings = (
            f'Dir::Etc::sourcelist "{self.top}/sources.list";\n'
            f'Dir::Etc::sourceparts "{self.top}/empty";\n'
        )
        sources = f"deb file:{self.top}/no-mirror bookworm main\n"
        write(self.top, {"apt.conf": settings, "sources.list": sources})
        self.env["APT_CONFIG"] = str(self.top / "apt.conf")
        self.refused(
            "tree", "LINUX_SRC=", saying="(?s)cannot fetch linux-source.*LINUX_SRC.*no-mirror"
        )
        self.make_tree()


class Packages(Sandbox):
    """The package tools here are mocks, which say that only bc is installed."""

    def install(self, *packages, apt_status=0):
        mocks = {
            "id": "echo 1000",
            "dpkg-query": "echo installed bc; echo config-files flex; exit 1",
            "sudo": 'echo sudo >&2; exec "$@"',
            "apt-get": f'echo "apt-get $*"; exit {apt_status}',
        }
        write(self.top / "bin", {name: f"#!/bin/sh\n{body}\n" for name, body in mocks.items()})
        process = self.start("scripts/install-packages", *packages)
        return process.communicate()[1], process.returncode

    def test_nothing_is_missing(self):
        self.assertEqual(self.install("bc"), ("", 0))

    def test_missing_packages_are_named_first(self):
        said, status = self.install("flex", "bc", "bison")
        self.assertEqual(status, 0)
        self.assertRegex(said, r"\AInstalling missing packages through sudo: flex bison\n")
        self.assertRegex(said, r"sudo\napt-get .*install .* flex bison\n")

    def test_a_failed_installation_says_what_to_run(self):
        said, status = self.install("bc", "flex", apt_status=100)
        self.assertEqual(status, 1)
        self.assertRegex(said, r"error: could not install .* apt-get install flex\n\Z")
        self.refused("all", saying="could not install .* apt-get install .*ccache")
        shutil.rmtree(self.top / "bin")
        self.make("all")
