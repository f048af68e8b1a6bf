"""The public object."""

import inspect
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from oddspot.calibration.tuning import Tuning, Wanted
from oddspot.config.resolve import checked
from oddspot.config.settings import Settings
from oddspot.errors import ImageError, UsageError
from oddspot.images.inputs import Input
from oddspot.images.transforms.ignore import IgnoreMask
from oddspot.images.transforms.resize import as_bytes
from oddspot.images.transforms.zones import Zones
from oddspot.methods import new_method
from oddspot.model import file as model_file
from oddspot.model.info import ModelInfo
from oddspot.model.model import Given, Model
from oddspot.pipeline.cluster import Cluster
from oddspot.pipeline.describing import describe_model, smallest_visible_defect
from oddspot.pipeline.editing import find_example, with_examples, without_examples
from oddspot.pipeline.explain import closest_bad, closest_crop
from oddspot.pipeline.fitting import fit_model
from oddspot.pipeline.folder_run import Outputs, Summary, score_into
from oddspot.pipeline.opening import open_model
from oddspot.pipeline.predictor import Predictor
from oddspot.pipeline.preprocessor import Preprocessor
from oddspot.pipeline.reading import read_bad_examples, read_references
from oddspot.pipeline.run import Run, deliver
from oddspot.pipeline.tuning import score_labelled
from oddspot.result import Region, Result, checked_threshold
from oddspot.runtime import Runtime
from oddspot.sinks.base import Sink
from oddspot.sinks.tuning_plot import check_plot, save_plot
from oddspot.sources.discovery import discover, expand
from oddspot.sources.files import inputs_in, is_live_source
from oddspot.sources.rejects import Bad, BadMasks, Inputs, find_rejects
from oddspot.sources.video import with_frames
from oddspot.support.files import lock_for
from oddspot.support.progress import Progress, silent

PathLike = str | os.PathLike[str]

# Two changes at once would both start from the same model, and one would be lost.
_changing = threading.RLock()


class Detector:
    """Learns what good looks like from a few images, and scores others against them.

    An image is a path, a PIL image, an encoded file's bytes, an open file, or an array of shape (height, width)
    or (height, width, channels) in RGB order. Where several are taken, so is a folder or any iterable.
    Scoring is safe from many threads, also while another one calls `add`. `copy.copy` gives an independent
    detector at no cost.

    Parameters
    ----------
    ignore : image, optional
        White where nothing counts. Every image must then have its proportions.
    zones : image, optional
        Each white blob is inspected on its own, and nothing else is. It is drawn over the first reference.
    device : str, default "auto"
        One of "auto", "cpu", "cuda", "cuda:N", "mps" and "torch-cpu".
    progress : callable, optional
        Takes an iterable, a label and a total, and yields the same items, as a progress bar does.
    **settings
        The fields of `oddspot.config.settings.Settings`, which mean what the command's options mean, such as
        `preset="fast"` or `false_alarms=0.01`. `options` is a dict of what `--set` takes.

    Examples
    --------
    >>> detector = Detector().fit("good/")
    >>> result = detector.predict("part.png")
    >>> result.verdict, result.reason
    ('anomalous', 'something is missing')
    """

    def __init__(
        self,
        *,
        ignore: Input | None = None,
        zones: Input | None = None,
        device: str | Runtime = "auto",
        progress: Progress = silent,
        **settings: Any,
    ) -> None:
        self.settings = checked(settings)
        self.runtime = device if isinstance(device, Runtime) else Runtime(device)
        # As it was asked for: a Ray worker may have a GPU that this machine lacks.
        self._device = device if isinstance(device, str) else "auto"
        self.progress, self._ignore, self._zones = progress, ignore, zones
        self._fitted: Predictor | None = None
        # The folder that `load` was given for the weights, and the format of the file that it opened.
        self._weights: Path | None = None
        self._format = model_file.FORMAT_VERSION
        # The checksum of each file that this model came from or went to. Copies share it.
        self._files: dict[Path, str] = {}

    @property
    def is_fitted(self) -> bool:
        """Whether it has a model to score with."""
        return self._fitted is not None

    @property
    def _predictor(self) -> Predictor:
        if self._fitted is None:
            raise UsageError("this detector has no references yet: call fit, or use Detector.load")
        return self._fitted

    @property
    def model(self) -> Model:
        """All that was given and learned. A change to the detector makes a new one."""
        return self._predictor.model

    @property
    def fingerprint(self) -> str:
        """Eight hex digits that change with anything in the model."""
        return self._predictor.fingerprint

    @property
    def threshold(self) -> float:
        """A single image that scores above it is anomalous."""
        return self.model.threshold

    @property
    def promise(self) -> str:
        """One line on where the threshold came from, and what it promises about false alarms."""
        return self.model.promise

    @property
    def odd_references(self) -> list[str]:
        """References that look defective or unlike the others. They stay in the model, but count for nothing."""
        return [self.model.references[index].name for index in self.model.odd]

    @property
    def smallest_visible_defect(self) -> float:
        """In the references' own pixels."""
        return smallest_visible_defect(self._predictor)

    def _nothing_learned(self) -> Given:
        method = new_method(self.settings, self.runtime)
        ignore = None if self._ignore is None else IgnoreMask.read(self._ignore)
        zones = None if self._zones is None else Zones.read(self._zones)
        return Given(
            settings=method.settings,
            backbones=dict(method.backbones),
            ignore=ignore,
            zones=zones,
            finest_share=zones.smallest_share if zones else 1,
        )

    def warm_up(self) -> Self:
        """Download and convert the backbone now, so that the first image does not wait for it.

        Returns
        -------
        Detector
            This one.
        """
        Preprocessor.of(self.model if self.is_fitted else self._nothing_learned(), self.runtime).method.load()
        return self

    def _use(self, model: Model) -> Self:
        self._fitted = Predictor(model, self.runtime)
        return self

    def _change(self, edit: Callable[[Given], Given]) -> Self:
        """Fits again on what the model was given, after an edit."""
        with _changing:
            return self._use(fit_model(edit(self.model.given), self.runtime, self.progress, self.model))

    def _with_examples(self, given: Given, good: Inputs, bad: Bad, bad_masks: BadMasks | None) -> Given:
        preprocessor = Preprocessor.of(given, self.runtime)
        rejects = find_rejects(bad, bad_masks, {example.defect_type for example in given.bad})
        # Masks often lie beside the references, and are not among them.
        masks = [self._ignore, self._zones, *(mask for reject in rejects for mask in reject.masks)]
        references = read_references(inputs_in(good, except_for=masks), preprocessor, self.progress)
        if not references and not rejects:
            raise UsageError("no references were given")
        return with_examples(given, references, read_bad_examples(rejects, preprocessor, self.progress))

    def fit(self, good: Inputs, bad: Bad | None = None, bad_masks: BadMasks | None = None) -> Self:
        """Learn from these images, in place of any earlier ones and of a threshold that was set.

        Parameters
        ----------
        good : images
            Good parts or normal scans. Four are a fine start.
        bad : images, or a dict from defect type to images, optional
            Rejects or known lesions. In a folder, the names of the subfolders are the defect types.
        bad_masks : path or sequence, optional
            Where the defects are, in white: a folder of masks named after their images, or a mask or None for
            each bad example in turn.

        Returns
        -------
        Detector
            This one.

        Raises
        ------
        ImageError
            If an image cannot be read. The detector is then as it was.

        Examples
        --------
        >>> Detector().fit("good/", bad="rejects/").predict("part.png").defect_type
        'scratch'
        """
        given = self._with_examples(self._nothing_learned(), good, () if bad is None else bad, bad_masks)
        self._use(fit_model(given, self.runtime, self.progress))
        self._files, self._format = {}, model_file.FORMAT_VERSION
        return self

    def add(self, good: Inputs = (), bad: Bad | None = None, bad_masks: BadMasks | None = None) -> Self:
        """Learn from these images as well. The model is the same as after fitting on all of them at once.

        A threshold that was set stays. A copy of an image that the model holds counts once, and a reference that
        is now given as bad changes sides, as does the reverse.

        Parameters
        ----------
        good, bad, bad_masks
            As for `fit`.

        Returns
        -------
        Detector
            This one. After a failure nothing has changed.
        """
        return self._change(lambda given: self._with_examples(given, good, () if bad is None else bad, bad_masks))

    def remove(self, names: PathLike | Iterable[PathLike]) -> Self:
        """Take out references or bad examples. The model is then as if they had never been added.

        Parameters
        ----------
        names : str, path, or an iterable of them
            As `info` gives them, or the images' own files.

        Returns
        -------
        Detector
            This one. After a failure nothing has changed.
        """
        listed = [names] if isinstance(names, str | os.PathLike) else names
        return self._change(lambda _: without_examples(self._predictor, map(str, listed)))

    def set_zones(self, mask: Input | None) -> Self:
        """Fit again on the same images, with other zones.

        The model holds its images only as large as its first zones needed, so for full detail give zones to `fit`.

        Parameters
        ----------
        mask : image or None
            Each white blob is a zone, as it lies on the first reference. None inspects the whole image.

        Returns
        -------
        Detector
            This one.
        """
        zones = None if mask is None else Zones.read(mask)
        self._change(lambda given: replace(given, zones=zones))
        self._zones = zones.mask if zones else None
        return self

    def set_ignore(self, mask: Input | None) -> Self:
        """Fit again on the same images, with another ignore mask.

        Parameters
        ----------
        mask : image or None
            White where nothing counts. None ignores nothing.

        Returns
        -------
        Detector
            This one.
        """
        ignore = None if mask is None else IgnoreMask.read(mask)
        self._change(lambda given: replace(given, ignore=ignore))
        self._ignore = ignore.mask if ignore else None
        return self

    def set_threshold(self, threshold: float | None) -> Self:
        """Keep a threshold in the model, until it is taken back or `fit` is called.

        Parameters
        ----------
        threshold : float or None
            Above 0. None brings back the fitted one.

        Returns
        -------
        Detector
            This one.
        """
        with _changing:
            return self._use(self.model.with_threshold(None if threshold is None else checked_threshold(threshold)))

    def tune(
        self,
        good: Inputs,
        bad: Inputs,
        *,
        catch: float | None = None,
        false_alarms: float | None = None,
        plot: PathLike | None = None,
    ) -> Tuning:
        """Measure both kinds of error on labelled parts, and set the threshold for a wanted rate of one.

        Parameters
        ----------
        good, bad : images
            Any that the model has learned from are left out.
        catch, false_alarms : float, optional
            The share of bad parts to catch, or of good ones that may be rejected. With neither, nothing changes.
        plot : path, optional
            Where to draw bad parts passed against good parts rejected, as SVG.

        Returns
        -------
        Tuning
            Its `curve()` lists the thresholds worth having, and `too_few` says if the rate cannot be told.
        """
        wanted = Wanted.of(catch, false_alarms)
        if plot:
            check_plot(Path(plot))
        with _changing:
            tuning = score_labelled(self._run(), expand(good), expand(bad))
            if wanted:
                tuning = tuning.aiming_at(wanted)
                self._use(self.model.with_threshold(tuning.after, f"by tuning for {wanted} {tuning.basis}"))
        if plot:
            save_plot(tuning, Path(plot))
        return tuning

    def info(self) -> ModelInfo:
        """Describe the model, as `oddspot info` does.

        Returns
        -------
        ModelInfo
            Its images, settings, pose, threshold and where that came from, fingerprint and format.
        """
        return describe_model(self._predictor, self._format)

    def picture_of(self, name: str) -> np.ndarray:
        """Give one of the model's own images, or a volume's middle slice.

        Parameters
        ----------
        name : str
            As `info` gives it.

        Returns
        -------
        uint8 array
            At the size at which the model holds it.
        """
        example = find_example(self._predictor, name)[0]
        return as_bytes(self.model.intensity.for_levels(example.levels)(example.frames[len(example.frames) // 2]))

    def _run(self, together: bool = False, threshold: float | None = None, ray: str | None = None) -> Run:
        threshold = None if threshold is None else checked_threshold(threshold)
        cluster = Cluster(ray, self._device, self._weights) if ray else None
        return Run(self._predictor, together, threshold, cluster, self.progress)

    def predict(self, image: Input, *, threshold: float | None = None) -> Result:
        """Score one image or volume, on every core.

        Parameters
        ----------
        image : image
            A folder that holds one DICOM series counts as a volume.
        threshold : float, optional
            In place of the model's own.

        Returns
        -------
        Result

        Raises
        ------
        ImageError
            If it cannot be read.
        """
        run, items = self._run(threshold=threshold), list(expand([image]))
        if len(items) != 1:
            raise UsageError(f"{image!r} holds {len(items)} images; use predict_many")
        result = run.one(items[0])
        if result.error is not None:
            raise ImageError(f"{result.path}: {result.error}" if result.path else result.error)
        return result

    def predict_many(
        self, images: Inputs, *, together: bool = False, threshold: float | None = None, frame_step: int = 1
    ) -> Iterator[Result]:
        """Score many images or volumes, faster than one by one.

        Parameters
        ----------
        images : images
            A list or a folder is fastest. A generator counts as a live source: each of its images is scored
            before the next is asked for, so it may wait for a camera and refill one buffer.
        together : bool, default False
            Let the images inform each other. Results then come only at the end, as they do under TSC.
        threshold : float, optional
            In place of the model's own.
        frame_step : int, default 1
            Of a video file, score every so many frames, from frame 0.

        Returns
        -------
        iterator of Result
            One for each input, in order. One that cannot be read gives a result with an `error`.
        """
        return self._run(together, threshold).results(
            with_frames(expand(images), frame_step), live=is_live_source(images)
        )

    def send(
        self,
        images: Inputs,
        sinks: Sequence[Sink],
        *,
        together: bool = False,
        threshold: float | None = None,
        frame_step: int = 1,
    ) -> None:
        """Score images as `predict_many` does, and give each result to every sink.

        Parameters
        ----------
        images : images
        sinks : sequence of Sink
            Objects with `write(result)` and `close()`. All are closed at the end, also after an error.
        together, threshold, frame_step
            As for `predict_many`.
        """
        deliver(self.predict_many(images, together=together, threshold=threshold, frame_step=frame_step), sinks)

    def score(
        self,
        images: PathLike | Iterable[PathLike],
        out: PathLike,
        *,
        outputs: Outputs | None = None,
        together: bool = False,
        threshold: float | None = None,
        frame_step: int = 1,
        resume: bool = False,
        ray: str | None = None,
        sinks: Sequence[Sink] = (),
    ) -> Summary:
        """Score files into a folder, as `oddspot score` does.

        Parameters
        ----------
        images : path or iterable of paths
            Files, or folders searched in depth.
        out : path
            Where results.csv and the other outputs go.
        outputs : Outputs, optional
            What to write beside the table. By default, report.html.
        together, threshold, frame_step
            As for `predict_many`.
        resume : bool, default False
            Keep the rows that `out` holds for files that have not changed since.
        ray : str, optional
            A Ray cluster's address, "auto", or "local" to start one.
        sinks : sequence of Sink
            These get each new result too.

        Returns
        -------
        Summary
            The counts of verdicts, the files written, and whether Ctrl-C `stopped` the run.

        Examples
        --------
        >>> detector.score("incoming/", "results/", outputs=Outputs(masks=True)).counts
        Counter({'normal': 97, 'anomalous': 3})
        """
        run = self._run(together, threshold, ray)
        paths = [Path(images)] if isinstance(images, str | os.PathLike) else list(map(Path, images))
        return score_into(
            Path(out),
            discover(paths),
            run,
            self,
            outputs or Outputs(),
            frame_step=frame_step,
            resume=resume,
            protected=[*self._files, *paths],
            sinks=sinks,
        )

    def explain(self, result: Result, region: Region) -> tuple[np.ndarray, np.ndarray]:
        """Show what a flagged region should have looked like.

        Parameters
        ----------
        result : Result
            Of an image or a slice, from this model.
        region : Region
            One of its `regions`.

        Returns
        -------
        found, reference : uint8 arrays of one shape
            A crop around the region, and the closest match to it in a reference.
        """
        return closest_crop(self._predictor, result, region)

    def closest_bad(self, result: Result, region: Region) -> tuple[str, np.ndarray] | None:
        """Show the bad example that a flagged region is most like.

        Parameters
        ----------
        result, region
            As for `explain`.

        Returns
        -------
        (str, uint8 array) or None
            Its name and a crop around its defect, or None if the model has no bad examples.
        """
        return closest_bad(self._predictor, result, region)

    def frames_of(self, image: Input) -> Callable[[int], np.ndarray]:
        """Read an input for showing, with the model's mapping to grey.

        Parameters
        ----------
        image : image

        Returns
        -------
        callable
            Takes a slice's number, 0 for a plain image, and gives uint8 pixels at full size.
        """
        return self._predictor.frames_of(image)

    def export(self, path: PathLike) -> None:
        """Write the model as one ONNX file, which runs without oddspot.

        Parameters
        ----------
        path : path

        Raises
        ------
        UsageError
            If the model has a setting that cannot be exported. The message names it.
        """
        from oddspot.export.onnx import export_onnx

        export_onnx(self._predictor, Path(path))

    def save(self, path: PathLike) -> Path | None:
        """Write the model as one file, whole or not at all. It contains the reference pictures.

        Parameters
        ----------
        path : path

        Returns
        -------
        Path or None
            If the file held another model, where that was backed up.

        Raises
        ------
        ModelFileError
            If this model came from the file, and something else has changed the file since.
        """
        path = Path(path)
        with _changing:
            known = self._files.get(path.resolve())
            self._files[path.resolve()], backup = model_file.save(self.model, path, known)
        return backup

    @classmethod
    def load(
        cls,
        path: PathLike,
        *,
        backbone: PathLike | None = None,
        device: str | Runtime = "auto",
        progress: Progress = silent,
    ) -> Self:
        """Open a model that this or any earlier release saved.

        Parameters
        ----------
        path : path
        backbone : path, optional
            A folder with the model's weights, for a machine that cannot download them.
        device, progress
            As for `Detector`.

        Returns
        -------
        Detector

        Raises
        ------
        ModelFileError
            If the file is cut off, damaged, foreign or from a newer release.
        """
        runtime = device if isinstance(device, Runtime) else Runtime(device)
        weights = None if backbone is None else Path(backbone).absolute()
        model, stored = open_model(Path(path), weights, runtime, progress)
        ignore, zones = (one.mask if one else None for one in (model.ignore, model.zones))
        detector = cls(**asdict(model.settings), ignore=ignore, zones=zones, device=device, progress=progress)
        detector._weights, detector._format = weights, stored.format
        detector._files[Path(path).resolve()] = stored.checksum
        return detector._use(model)

    @classmethod
    @contextmanager
    def editing(
        cls,
        path: PathLike,
        *,
        backbone: PathLike | None = None,
        device: str | Runtime = "auto",
        progress: Progress = silent,
    ) -> Iterator[Self]:
        """Open a model for a `with` block, and save it when the block ends well. Other editors wait their turn.

        Parameters
        ----------
        path, backbone, device, progress
            As for `load`.

        Examples
        --------
        >>> with Detector.editing("part.oddspot") as detector:
        ...     detector.add("more-good/")
        """
        model_file.check_is_there(Path(path))
        with lock_for(Path(path)):
            yield (detector := cls.load(path, backbone=backbone, device=device, progress=progress))
            detector.save(path)


def _spelled_out(signature: inspect.Signature) -> inspect.Signature:
    """With each setting in place of `**settings`, for `help` and for completion."""
    *own, _ = signature.parameters.values()
    return signature.replace(parameters=[*own, *inspect.signature(Settings).parameters.values()])


Detector.__init__.__signature__ = _spelled_out(inspect.signature(Detector.__init__))  # type: ignore[attr-defined]
