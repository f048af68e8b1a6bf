"""A model as `oddspot info` shows it."""

import numpy as np

from oddspot.model.examples import unique_names
from oddspot.model.info import BadInfo, ModelInfo, ReferenceInfo
from oddspot.pipeline.predictor import Predictor


def smallest_visible_defect(predictor: Predictor) -> float:
    """In the references' own pixels."""
    return float(np.median([predictor.preprocessor.visible_defect(one.size) for one in predictor.model.references]))


def describe_model(predictor: Predictor, file_format: int) -> ModelInfo:
    """`file_format` is that of the file which the model was opened from."""
    model = predictor.model
    names, count = unique_names([*model.references, *model.bad]), len(model.references)
    missed = model.abnormal.missed if model.abnormal else []
    return ModelInfo(
        references=[ReferenceInfo(name=name, odd=index in model.odd) for index, name in enumerate(names[:count])],
        bad=[
            BadInfo(name=name, defect_type=one.defect_type, doubtful=index in missed, has_mask=one.masks is not None)
            for index, (name, one) in enumerate(zip(names[count:], model.bad, strict=True))
        ],
        settings=model.settings,
        backbones={role: backbone.name for role, backbone in model.backbones.items()},
        pose=model.pose.kind,
        pose_reason=model.pose.reason,
        cues=[name for name, scale in model.calibration.joins[0].scales.items() if scale.gain],
        zones=len(model.zones.shapes) if model.zones else 0,
        ignores=model.ignore is not None,
        threshold=model.threshold,
        fitted_threshold=model.calibration.fitted,
        promise=model.promise,
        smallest_visible_defect=smallest_visible_defect(predictor),
        fingerprint=predictor.fingerprint,
        format=file_format,
    )
