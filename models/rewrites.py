"""Exact rewrites of a traced convolutional network. They work on any backbone."""

from collections import defaultdict
from operator import attrgetter, getitem

import torch
from torch import Tensor, nn
from torch.fx import GraphModule, Node
from torch.nn.utils.fusion import fuse_conv_bn_weights

aten = torch.ops.aten
RELUS = (aten.relu.default, aten.relu_.default)


def fold_batch_norm(network: GraphModule) -> None:
    """Move each BatchNorm into the convolution before it."""
    for norm in network.graph.find_nodes(op="call_function", target=aten.batch_norm.default):
        conv, scale, shift, mean, variance, _, _, eps = norm.args[:8]
        if conv.target is not aten.conv2d.default or len(conv.users) > 1:
            continue
        mean, variance, scale, shift = (_value(network, n) for n in (mean, variance, scale, shift))
        folded = fuse_conv_bn_weights(*_kernel(network, conv), mean, variance, eps, scale, shift)
        _set_kernel(network, conv, *folded)
        norm.replace_all_uses_with(conv)
        network.graph.erase_node(norm)
    _tidy(network)


def merge_siblings(network: GraphModule) -> None:
    """Make the 1×1 convolutions and ReLUs that read one tensor a single pair, then split it."""
    graph = network.graph
    families: dict[object, list[Node]] = defaultdict(list)
    for conv in graph.find_nodes(op="call_function", target=aten.conv2d.default):
        is_pointwise = _kernel(network, conv)[0].shape[2:] == (1, 1)
        is_grouped = len(conv.args) > 6 and conv.args[6] > 1
        if (
            is_pointwise
            and not is_grouped
            and [user.target for user in conv.users] in ([r] for r in RELUS)
        ):
            families[conv.args[0], str(conv.args[3:])].append(conv)
    for siblings in families.values():
        if len(siblings) < 2:
            continue
        first = siblings[0]
        relus = [next(iter(conv.users)) for conv in siblings]
        weights, biases = zip(*(_kernel(network, conv) for conv in siblings), strict=True)
        _set_kernel(network, first, torch.cat(weights), torch.cat(biases))
        with graph.inserting_before(first.next):
            merged = graph.call_function(aten.relu.default, (first,))
            widths = [len(weight) for weight in weights]
            split = graph.call_function(aten.split_with_sizes.default, (merged, widths, 1))
            pieces = [graph.call_function(getitem, (split, index)) for index in range(len(relus))]
        for relu, piece in zip(relus, pieces, strict=True):
            relu.replace_all_uses_with(piece)
            graph.erase_node(relu)
    _tidy(network)


def _value(network: GraphModule, node: Node) -> Tensor:
    """A tensor that does not depend on the input, such as a standardised weight."""
    if node.op == "get_attr":
        return attrgetter(str(node.target))(network).detach()
    assert callable(node.target), f"{node} depends on the input"
    args, kwargs = torch.fx.map_arg((node.args, node.kwargs), lambda n: _value(network, n))
    return node.target(*args, **kwargs)


def _kernel(network: GraphModule, conv: Node) -> tuple[Tensor, Tensor]:
    weight, *bias = (_value(network, arg) for arg in conv.args[1:3] if isinstance(arg, Node))
    return weight, bias[0] if bias else weight.new_zeros(len(weight))


def _set_kernel(network: GraphModule, conv: Node, weight: Tensor, bias: Tensor) -> None:
    references = []
    with network.graph.inserting_before(conv):
        for role, tensor in (("weight", weight), ("bias", bias)):
            setattr(network, f"{conv.name}_{role}", nn.Parameter(tensor.detach()))
            references.append(network.graph.get_attr(f"{conv.name}_{role}"))
    conv.args = (conv.args[0], *references, *conv.args[3:])


def _tidy(network: GraphModule) -> None:
    network.graph.eliminate_dead_code()
    network.delete_all_unused_submodules()
    network.recompile()
