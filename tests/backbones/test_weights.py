"""Finding weights, with a stand-in for the hub."""

import re
import shlex
import shutil
from pathlib import Path

import huggingface_hub
import pytest

from oddspot import WeightsError
from oddspot.backbones import weights
from oddspot.backbones.catalog import DIGESTS
from oddspot.backbones.checkpoints import load_text, load_vision
from oddspot.backbones.weights import register_weights, resolve, resolve_roles, weights_file

NAMES = {"main": "maker/siglip", "memory": "maker/dinov2"}
COMMIT = "c" * 40


class Hub:
    def __init__(self, tiny, cache):
        self.cache, self.online, self.fetched = cache, True, []
        self.folder_of = lambda name: tiny(Path(name).name)[0]

    def snapshot(self, name):
        return self.cache / f"models--{name.replace('/', '--')}" / "snapshots" / COMMIT

    def list_repo_files(self, name, revision):
        if not self.online:
            raise ConnectionError
        return [file.name for file in self.folder_of(name).iterdir()]

    def hf_hub_download(self, name, file, revision):
        for folder in (snapshot := self.snapshot(name), refs := snapshot.parent.with_name("refs")):
            folder.mkdir(parents=True, exist_ok=True)
        (refs / "main").write_text(COMMIT)
        if not (snapshot / file).exists():
            self.fetched.append(shutil.copy(self.folder_of(name) / file, snapshot / file).name)
        return str(snapshot / file)

    def follow(self, message, where):
        """Does what an error says to do on a connected machine."""
        for command in re.findall(r"`hf download (.*?)`", message):
            name, *_, folder = shlex.split(command)
            shutil.copytree(self.folder_of(name), where / folder)
        return where / "weights"

    def move_offline(self):
        """To a new process on another machine."""
        shutil.rmtree(self.cache, ignore_errors=True)
        weights._files.clear()
        weights._used_beside.clear()
        self.online = False


@pytest.fixture
def hub(tiny, tmp_path, monkeypatch):
    hub = Hub(tiny, tmp_path / "hub")
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(hub.cache))
    for name in ("list_repo_files", "hf_hub_download"):
        monkeypatch.setattr(huggingface_hub, name, getattr(hub, name))
    for name in ("_files", "_used_beside"):
        monkeypatch.setattr(weights, name, {})
    return hub


def families(backbones):
    return {role: backbone.shape.family for role, backbone in backbones.items()}


@pytest.mark.parametrize("lost", ["config.json", "tokenizer.json", "model.safetensors"])
def test_a_hub_cache_that_holds_part_of_a_model_is_completed_and_then_needs_no_network(hub, lost):
    first = resolve("maker/siglip")
    (hub.snapshot("maker/siglip") / lost).unlink()
    hub.fetched.clear()
    load_text(resolve("maker/siglip"))
    assert hub.fetched == [lost]
    hub.online = False
    load_text(resolve("maker/siglip"))
    assert resolve("maker/siglip") == first


def test_offline_a_missing_tokenizer_stops_only_the_text_encoder(hub):
    resolve("maker/siglip")
    (hub.snapshot("maker/siglip") / "tokenizer.json").unlink()
    hub.online = False
    load_vision(backbone := resolve("maker/siglip"))
    with pytest.raises(WeightsError, match="hf download maker/siglip"):
        load_text(backbone)


@pytest.mark.parametrize(("chosen", "main"), [(None, "siglip"), ("maker/clip", "clip")])
def test_offline_fitting_works_after_doing_what_the_one_error_says(hub, tmp_path, chosen, main):
    hub.move_offline()
    with pytest.raises(WeightsError) as error:
        resolve_roles(NAMES, chosen)
    folder = hub.follow(str(error.value), tmp_path)
    assert families(resolve_roles(NAMES, folder)) == {"main": main, "memory": "dinov2"}


def test_offline_loading_works_after_doing_what_the_one_error_says(hub, tmp_path):
    backbones = resolve_roles(NAMES).values()
    hub.move_offline()
    register_weights(backbones)
    with pytest.raises(WeightsError, match=f"--revision {COMMIT}") as error:
        list(map(weights_file, backbones))
    register_weights(backbones, folder := hub.follow(str(error.value), tmp_path))
    assert [weights_file(one).parent for one in backbones] == [folder / "siglip", folder / "dinov2"]


def test_one_backbones_folder_takes_the_main_role_and_serves_a_model_that_needs_more(hub, tiny):
    backbones = resolve_roles(NAMES, tiny("clip")[0])
    assert families(backbones) == {"main": "clip", "memory": "dinov2"}
    assert families(resolve_roles(NAMES, "maker/dinov2")) == {"main": "dinov2"}
    register_weights(backbones.values(), tiny("dinov2")[0])
    assert weights_file(backbones["memory"]).parent == tiny("dinov2")[0]
    with pytest.raises(WeightsError, match="does not hold the weights"):
        register_weights(backbones.values(), tiny("vit")[0])


def test_a_default_backbone_is_known_under_any_name_and_no_other_is_guessed(hub, tiny, tmp_path, monkeypatch):
    hub.move_offline()
    for family, name in (("siglip", "a"), ("dinov2", "maker/b")):
        shutil.copytree(tiny(family)[0], tmp_path / "weights" / name)
    with pytest.raises(WeightsError, match="holds several backbones, but not siglip"):
        resolve_roles(NAMES, tmp_path / "weights")
    for name in NAMES.values():
        monkeypatch.setitem(DIGESTS, name, resolve(str(hub.folder_of(name))).digest)
    assert families(resolve_roles(NAMES, tmp_path / "weights")) == {"main": "siglip", "memory": "dinov2"}


def test_the_listed_digests_are_those_of_the_listed_revisions():
    assert {name: resolve(name).digest for name in DIGESTS} == DIGESTS


def test_weights_that_were_replaced_are_not_taken_for_the_old_ones(hub, tiny, tmp_path):
    backbone = resolve(str(folder := shutil.copytree(tiny("vit")[0], tmp_path / "copy")))
    shutil.copy(tiny("clip")[0] / "model.safetensors", folder)
    with pytest.raises(WeightsError, match="no longer holds the weights"):
        weights_file(backbone)
