"""Answer questions about conversations, and write grounded replies. Importing registers `pipeline("dialogue-qa")`."""

from pathlib import Path

from transformers import AutoConfig, AutoModel, AutoModelForQuestionAnswering
from transformers.pipelines import PIPELINE_REGISTRY

from .checkpoints import TASK
from .configuration_cascade import CascadeConfig
from .configuration_ensemble import EnsembleConfig
from .configuration_qa import QuISGConfig
from .configuration_selector import BiaffineConfig
from .modeling_cascade import CascadeForResponseGeneration
from .modeling_default import DialogueQADefault
from .modeling_ensemble import EnsembleForSpanSelection
from .modeling_qa import QuISGForQuestionAnswering
from .modeling_selector import BiaffineForSpanSelection
from .pipeline_dialogue_qa import DialogueQAPipeline
from .readers import read_dialogue, read_document

__version__ = "0.1.0"
__all__ = [
    "DEFAULT_MODEL",
    "BiaffineConfig",
    "BiaffineForSpanSelection",
    "CascadeConfig",
    "CascadeForResponseGeneration",
    "DialogueQAPipeline",
    "EnsembleConfig",
    "EnsembleForSpanSelection",
    "QuISGConfig",
    "QuISGForQuestionAnswering",
    "read_dialogue",
    "read_document",
]

DEFAULT_MODEL = str(Path(__file__).parent / "default")

for _model in (
    QuISGForQuestionAnswering,
    BiaffineForSpanSelection,
    EnsembleForSpanSelection,
    CascadeForResponseGeneration,
    DialogueQADefault,
):
    _config = _model.config_class
    AutoConfig.register(_config.model_type, _config)
    AutoModel.register(_config, _model)
    if "AutoModelForQuestionAnswering" in _config.auto_models:
        AutoModelForQuestionAnswering.register(_config, _model)
PIPELINE_REGISTRY.register_pipeline(
    TASK, DialogueQAPipeline, pt_model=AutoModel, type="text", default={"model": (DEFAULT_MODEL, "main")}
)
