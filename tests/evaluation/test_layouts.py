import pytest
from helpers.sets import MVTEC, write_set

from oddspot import UsageError
from oddspot.evaluation.layouts import find_sets

TREES = {
    "MVTec AD": MVTEC,
    "MVTec LOCO": (*MVTEC[:3], "ground_truth/stain/{}/000.png"),
    "PCB-Bank": ("train/good", "test/good", "test/bad", "ground_truth/bad/{}.png"),
    "BMAD brain": ("train/good", "test/good/img", "test/Ungood/img", "test/Ungood/label/{}.png"),
    "BMAD brain, renamed": ("train/good", "test/good/img", "test/Ungood/img", "test/Ungood/anomaly_mask/{}.png"),
    "BMAD liver": ("train/good", "test/img/good", "test/img/Ungood", "test/label/Ungood/{}.png"),
    "BMAD RESC": ("Train/train/good", "Test/test/good", "Test/test/Ungood", "Test/test_label/Ungood/{}.png"),
    "BMAD chest": ("train/good", "test/good", "test/Ungood", None),
}


def check(labelled, has_masks):
    assert len(labelled.good) == 2
    assert sorted(case.is_bad for case in labelled.cases) == [False, False, True, True]
    for case in labelled.cases:
        mask = case.mask((112, 112))
        assert (mask is not None and mask.any()) == (case.is_bad and has_masks)


@pytest.mark.parametrize("name", TREES)
def test_a_tree_is_read_as_it_is_downloaded(name, tmp_path):
    write_set(tmp_path / "download/part", TREES[name])
    (labelled,) = find_sets(tmp_path)
    assert labelled.name == "download/part"
    check(labelled, has_masks=TREES[name][3] is not None)


SAVED = {
    "as downloaded": lambda text: text,
    "on Windows": lambda text: "\ufeff" + text.replace("\n", "\r\n").replace("/", "\\"),
    "with semicolons": lambda text: "sep=;\n" + text.replace(",", ";"),
    "with tabs": lambda text: text.replace(",", "\t"),
    "under a title": lambda text: "VisA, one class\n,,,,\n" + text.replace("split,label", " Split , Label"),
}


@pytest.mark.parametrize("saved", SAVED)
def test_visa_is_read_from_its_table(tmp_path, saved):
    write_set(tmp_path / "pcb1", ("a", "b", "c", "masks/{}.png"), white=3)
    rows = ["object,split,label,image,mask"]
    for n in range(2):
        rows += [f"pcb1,train,normal,pcb1/a/{n}.png,", f"pcb1,test,normal,pcb1/b/{n}.png,"]
        rows += [f"pcb1,test,anomaly,pcb1/c/{n}.png,pcb1/masks/{n}.png"]
    (tmp_path / "split_csv").mkdir()
    (tmp_path / "split_csv/1cls.csv").write_bytes(SAVED[saved]("\n".join(rows)).encode())
    check(*find_sets(tmp_path), has_masks=True)


def test_a_folder_with_no_set_says_what_one_looks_like(tmp_path):
    with pytest.raises(UsageError, match="train/good"):
        find_sets(tmp_path)
