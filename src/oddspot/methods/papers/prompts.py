"""Words for what is normal and what is not, suited to the object."""

import re
from dataclasses import dataclass

from oddspot.config.paper_options import PaperOptions


@dataclass(frozen=True)
class Phrases:
    """`{}` stands for the object."""

    normal: tuple[str, ...]
    abnormal: tuple[str, ...]


GENERAL = Phrases(
    ("{}", "intact {}", "{} in good condition", "{} with a clean surface"),
    ("damaged {}", "{} with a crack", "{} with a scratch or stain", "{} with a broken or missing piece"),
)
# By a pattern in the object's name. The first that matches is taken.
MEDICAL = {
    r"histo|patholog|biopsy|camelyon": Phrases(
        ("{}", "{} of benign tissue", "{} with small regular nuclei", "{} with orderly cells"),
        ("{} of carcinoma", "{} with tumour cells", "{} with large crowded dark nuclei", "{} with a metastasis"),
    ),
    r"\bbrain": Phrases(
        ("{}", "healthy {}", "{} with symmetric hemispheres", "{} with no lesion"),
        ("{} with a tumour", "{} with a glioma", "{} with a bright lesion", "{} with oedema and mass effect"),
    ),
    r"\bliver": Phrases(
        ("{}", "healthy {}", "{} with uniform parenchyma", "{} with no lesion"),
        ("{} with a tumour", "{} with a dark focal lesion", "{} with metastases", "{} with an irregular mass"),
    ),
    r"retina|\boct(\b|\d)|\bresc\b": Phrases(
        ("{}", "healthy {}", "{} with smooth even layers", "{} with a normal foveal dip"),
        ("{} with macular oedema", "{} with drusen", "{} with subretinal fluid", "{} with disrupted layers"),
    ),
    r"\bchest|thora|\bcxr\b": Phrases(
        ("{}", "healthy {}", "{} with clear lungs", "{} with no finding"),
        ("{} with pneumonia", "{} with lung opacity", "{} with consolidation", "{} with a pleural effusion"),
    ),
    r"ultrasound|\bmri?\b|\bct\b|mammo": Phrases(
        ("{}", "healthy {}", "{} of normal tissue", "{} with no finding"),
        ("{} with a tumour", "{} with a mass", "{} with a lesion", "{} with a cyst"),
    ),
}
TEMPLATES = ("a photo of {}", "a close view of {}", "an inspection image of {}")


def phrases_for(name: str, options: PaperOptions) -> Phrases:
    """With the name filled in. The user's own phrases replace ours."""
    ours = next((phrases for pattern, phrases in MEDICAL.items() if re.search(pattern, name.lower())), GENERAL)
    normal, abnormal = options.normal_prompts or ours.normal, options.abnormal_prompts or ours.abnormal
    return Phrases(*(tuple(phrase.replace("{}", name) for phrase in side) for side in (normal, abnormal)))
