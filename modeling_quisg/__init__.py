"""Answer questions about conversations. Importing this package registers `pipeline("dialogue-qa")`."""

from pathlib import Path

from transformers import AutoConfig, AutoModel, AutoModelForQuestionAnswering
from transformers.pipelines import PIPELINE_REGISTRY

from .checkpoints import TASK
from .configuration_default import DialogueQADefaultConfig
from .configuration_qa import QuISGConfig
from .modeling_default import DialogueQADefault
from .modeling_qa import QuISGForQuestionAnswering
from .pipeline_dialogue_qa import DialogueQAPipeline

__version__ = "0.1.0"
__all__ = ["DEFAULT_MODEL", "DialogueQAPipeline", "QuISGConfig", "QuISGForQuestionAnswering"]

DEFAULT_MODEL = str(Path(__file__).parent / "default")

for _config, _model in ((QuISGConfig, QuISGForQuestionAnswering), (DialogueQADefaultConfig, DialogueQADefault)):
    AutoConfig.register(_config.model_type, _config)
    AutoModel.register(_config, _model)
AutoModelForQuestionAnswering.register(QuISGConfig, QuISGForQuestionAnswering)
PIPELINE_REGISTRY.register_pipeline(
    TASK, DialogueQAPipeline, pt_model=AutoModel, type="text", default={"model": (DEFAULT_MODEL, "main")}
)
