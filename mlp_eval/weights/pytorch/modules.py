"""A whole pickled PyTorch module."""

from collections.abc import Iterator
from itertools import islice

from mlp_eval.arrays import Array
from mlp_eval.errors import UsageError, listing
from mlp_eval.facts import Fact
from mlp_eval.files import limits
from mlp_eval.files.records import Record
from mlp_eval.graph.activations import FUNCTIONS, IDENTITY, as_option
from mlp_eval.graph.describing import is_plain_chain
from mlp_eval.model import Model
from mlp_eval.weights.author_notes import with_notes
from mlp_eval.weights.choices import COMMON_ACTIVATIONS, Choices, activation_question, structure_question
from mlp_eval.weights.loose.arrange import arrange
from mlp_eval.weights.pytorch import layers
from mlp_eval.weights.pytorch.attributes import Attributes
from mlp_eval.weights.pytorch.endings import ONLY_IN_CODE, activation_of, with_ending, with_signs_of_output
from mlp_eval.weights.pytorch.kinds import BATCH_NORMS, DROPOUTS, LAYERS, SOFTMAXES
from mlp_eval.weights.pytorch.layers import KINDS, WRAPPERS, Module
from mlp_eval.weights.pytorch.sequences import chain
from mlp_eval.weights.tensors import refuse

IDLE = (*DROPOUTS, "Identity", "Flatten")
COLLECTIONS = ("ModuleList", "ModuleDict", "ParameterList", "ParameterDict", "Module")  # these run nothing
# With activations, these make a chain that options can state.
OF_A_PLAIN_CHAIN = (None, "Sequential", "Linear", *BATCH_NORMS, *SOFTMAXES, *IDLE, *COLLECTIONS)


def read(root: Record, choices: Choices) -> Model:
    """A Sequential tells all. An author's own class keeps forward() in code, so it records no structure."""
    found = list(islice(_walk(Module("", root)), limits.TENSORS + 1))
    limits.check(len(found), limits.TENSORS, "entries")
    modules, attributes = [module for module in found if not _only_scores(module)], Attributes(found)
    if not modules:
        refuse(found[0].title, "only scores a model")
    _expect_readable(modules, attributes)
    sequence = _the_sequence(modules)
    activations = [] if sequence else [str(each) for each in map(activation_of, modules) if each]
    mentions = list(dict.fromkeys([*activations, *attributes.mentions]))
    if sequence and sequence[0] is modules[0]:
        model = chain(sequence)
    else:
        model = _chain_on_trust(modules[0], sequence) or _arranged(modules, mentions, choices)
        losses = {module.record.kind for module in found if module.kind and _only_scores(module)}
        model = with_signs_of_output(model, mentions, losses)
    if attributes.unexplained:
        model = model.asking(structure_question(f"its class keeps {listing(attributes.unexplained, 4)}"))
    return with_notes(model, attributes.notes)


def _walk(module: Module) -> Iterator[Module]:
    """Each module, and then those inside it. PyTorch's wrappers give way to what they wrap."""
    children = {
        name: each for name, each in module.record.state.get("_modules", {}).items() if each is not None
    }
    if module.record.name in WRAPPERS:
        layers.expect_usual_call(module)
        yield from _walk(module._replace(record=children.get("module") or children["_orig_mod"]))
        return
    yield module
    for name, record in () if _only_scores(module) else children.items():
        child = Module(f"{module.path}.{name}".lstrip("."), record)
        if not isinstance(record.state, dict):
            refuse(child.title, "is saved in a form of its own")
        yield from _walk(child)


def _only_scores(module: Module) -> bool:
    is_authors_loss = module.is_authors and module.record.kind.endswith("Loss") and bool(module.path)
    return is_authors_loss or module.record.name.startswith(("torch.nn.modules.loss.", "torchmetrics."))


def _expect_readable(modules: list[Module], attributes: Attributes) -> None:
    holders = [module for module in modules if module.tensors]
    sequentials = {module.path for module in modules if module.kind == "Sequential"}
    for module in modules:
        layers.expect_usual_call(module)
        if not (module.is_authors or module.kind in ("Sequential", *COLLECTIONS)):
            layers.held(module.record, module.path)
            continue
        # A class of the author's may hold the whole network, but no part of it.
        is_step = module.path and module.path.rpartition(".")[0] in sequentials
        if module.is_authors and (is_step or not all(map(module.holds, holders))):
            refuse(module.title, "is a class whose code is not in the file (name that code with --code)")
        attributes.add(module)


def _arrays(module: Module) -> dict[str, Array]:
    """Under their names in a state_dict."""
    if module.kind in KINDS:
        held = layers.held(module.record, module.path)
        arrays = {name: held[name] for name in LAYERS[module.kind].tensors if held[name] is not None}
    else:
        arrays = layers.plain_tensors(module)
    return {f"{module.path}.{name}".lstrip("."): values for name, values in arrays.items()}


def _the_sequence(modules: list[Module]) -> list[Module]:
    """The layers, if all that computes lies in one Sequential or is one Linear."""
    top = next((each for kind in ("Sequential", "Linear") for each in modules if each.kind == kind), None)
    inside = [module for module in modules if top and top.holds(module)]
    records = {id(module.record) for module in inside}
    # A class may keep a layer under a name of its own as well.
    outside = [module for module in modules if id(module.record) not in records]
    if any(module.kind not in (None, *IDLE) or module.tensors for module in outside):
        return []
    for module in inside:
        if module.kind in COLLECTIONS or (module.kind == "Sequential" and module.tensors):
            refuse(module.title, "holds what a Sequential does not run")
    return inside


def _chain_on_trust(root: Module, sequence: list[Module]) -> Model | None:
    """For a class around one Sequential. Where that has no activations, forward() may put them in."""
    if not sequence:
        return None
    model = chain(sequence)
    if not is_plain_chain(model.graph):
        refuse(root.title, f"holds more than a plain chain, and {ONLY_IN_CODE}")
    model = model._replace(is_chain_on_trust=True)
    hidden = [str(found[0] if found else IDENTITY) for found in model.graph.activations()[:-1]]
    if not hidden:
        return model
    if set(hidden) == {str(IDENTITY)}:
        return None
    answer = as_option(hidden)
    hint = f"its layers have {answer}, but the forward() of {root.record.kind} is not in the file"
    return model.asking(activation_question(hint, [answer]))


def _arranged(modules: list[Module], mentions: list[str], choices: Choices) -> Model:
    """As a state_dict is read, with what more the modules say."""
    # A layer that stands twice in one list runs twice. Anywhere else, it has a second name.
    parents: dict[int, str] = {}
    arrays: dict[str, Array] = {}
    for module in modules:
        if module.kind not in OF_A_PLAIN_CHAIN and not activation_of(module):
            refuse(module.title, f"is not part of a plain chain, and {ONLY_IN_CODE}")
        if module.kind in BATCH_NORMS and "running_mean" not in module.tensors:
            refuse(module.title, "keeps no running statistics")
        parent = module.path.rpartition(".")[0]
        if parents.setdefault(id(module.record), parent) == parent:
            arrays |= _arrays(module)
    epsilons = {module.attributes["eps"] for module in modules if module.kind in BATCH_NORMS}
    if len(epsilons) > 1:
        refuse(
            "A module whose batch norms differ in eps", "is read only with its code (name that with --code)"
        )
    eps = max(epsilons, default=1e-5)
    if epsilons and choices.batchnorm_eps not in (None, eps):
        raise UsageError(
            f"--batchnorm-eps is {choices.batchnorm_eps:g}, but the file records {eps:g}. Leave it out."
        )
    model = with_ending(arrange(arrays, choices, usual_eps=eps), modules)
    if epsilons:
        model = model.noting(batchnorm_eps=Fact(f"{eps:g}", "file"))
    if not (mentions and model.question("activation")):
        return model
    likely = [each for each in mentions if each.partition(":")[0] in FUNCTIONS]
    likely = list(dict.fromkeys([*likely, *COMMON_ACTIVATIONS]))
    return model.asking(activation_question(f"the file mentions {listing(mentions)}", likely))
