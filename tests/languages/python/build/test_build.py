"""What sinter_build makes of projects and packages, without building a component."""

import pytest

from sinter_build import packages, sources

NATIVE = "_fast.cpython-314-x86_64-linux-gnu.so"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())


def install(site, name, files=None, requires=()):
    files = files or {f"{name}.py": ""}
    metadata = "".join(f"Requires-Dist: {line}\n" for line in requires)
    records = {"METADATA": metadata, "RECORD": "".join(f"{file},,\n" for file in files)}
    write(site, files | {f"{name}-1.0.dist-info/{file}": text for file, text in records.items()})


def needed(site, requirements, imported=()):
    write(site, {"requirements.txt": requirements})
    return {it.name: it for it in packages.needed(site, site / "requirements.txt", set(imported))}


@pytest.mark.parametrize(
    "requirements",
    [
        "Some.Client[tls]>=1  # a comment",
        "\ufeffsome_client [ TLS ] ; python_version > '3'\r\n",
        "some-client[tls]\r\n".encode("utf-16"),
        "../wheels/some_client-1.0-py3-none-any.whl[tls]",
        "some-client[tls] @ https://example.test/client.zip",
        "-r more.txt\n--index-url https://example.test/unrelated\n# unrelated",
    ],
)
def test_requirements_are_followed_with_their_extras(tmp_path, requirements):
    requires = [
        "base (>=1)",
        "secure; extra == 'tls'",
        'unrelated; extra == "docs"',
        "absent; os_name == 'nt'",
    ]
    install(tmp_path, "some_client", requires=requires)
    install(tmp_path, "base", requires=["some-client"])
    install(tmp_path, "secure")
    install(tmp_path, "unrelated")
    write(tmp_path, {"more.txt": "-r requirements.txt\nsome-client[tls]"})
    assert needed(tmp_path, requirements).keys() == {"some-client", "base", "secure"}


def test_an_imported_package_is_needed_though_it_is_not_listed(tmp_path):
    install(tmp_path, "pyyaml", {"yaml/__init__.py": ""})
    assert needed(tmp_path, "", ["yaml.loader"]).keys() == {"pyyaml"}


@pytest.mark.parametrize(
    ("files", "refused"),
    [
        ({"lib/__init__.py": "import lib._fast"}, True),
        ({"lib/__init__.py": "def later():\n import lib._fast"}, True),
        ({"lib/__init__.py": "try:\n import lib._fast\nexcept ImportError:\n pass"}, False),
        ({"lib/__init__.py": "import lib._fast", "lib/_fast.py": ""}, False),
        ({"lib/__init__.py": "import lib._fast", f"lib/{NATIVE}": b"\0asm"}, False),
    ],
)
def test_native_code_is_refused_unless_the_package_does_without(tmp_path, files, refused):
    install(tmp_path, "lib", {f"lib/{NATIVE}": b"\x7fELF"} | files)
    refusal = needed(tmp_path, "lib")["lib"].refusal(set())
    assert (f"`lib` has native code (lib/{NATIVE})" in (refusal or "")) == refused


def test_only_code_and_the_data_of_packages_is_taken_from_a_project(tmp_path):
    kept = {
        "provider.py": "import os, helper as h\ndef later():\n    from loose.part import x",
        "helper.py": "if True: import yaml",
        "loose/part.py": "from tomlkit import parse",
        "package/__init__.py": "",
        "package/template.yaml": "",
        "script.py": "import numpy",
    }
    left_out = [
        ".env",
        "sinter.toml",
        "loose/key.pem",
        "package/.env",
        "test_provider.py",
        "tests/__init__.py",
    ]
    write(tmp_path, kept | dict.fromkeys(left_out, ""))
    imported = sources.imports(tmp_path)
    assert imported == {"provider", "os", "helper", "yaml", "loose.part", "tomlkit"}
    assert set(sources.files(tmp_path, imported)) == kept.keys()
