import pytest
import torch

from groupact.models.xclip import XClip


@pytest.mark.slow
def test_it_equals_the_model_of_transformers():
    from transformers import XCLIPConfig, XCLIPModel

    layer = {"hidden_size": 8, "intermediate_size": 32, "num_attention_heads": 2}
    layer["num_hidden_layers"] = 1
    vision = layer | {f"mit_{name}": value for name, value in layer.items()}
    config = XCLIPConfig(text_config=layer, vision_config=vision, projection_dim=8)
    torch.manual_seed(0)
    theirs, ours = XCLIPModel(config).eval(), XClip("test_xclip").eval()
    for weight in theirs.parameters():
        weight.data.normal_(0, 0.3)
    ours.load_pretrained(theirs.state_dict())
    frames = torch.randint(0, 256, (2, 8, 3, 224, 224), dtype=torch.uint8)
    cells, embedding = ours(frames)
    tower = theirs.vision_model(pixel_values=ours.normalise(frames).flatten(0, 1))
    each = theirs.visual_projection(tower.pooler_output).unflatten(0, (2, 8))
    torch.testing.assert_close(embedding.flatten(1), theirs.mit(each).pooler_output)
    patches = theirs.prompts_visual_layernorm(tower.last_hidden_state[:, 1:])
    patches = (patches @ theirs.prompts_visual_projection).unflatten(0, (2, 8)).mean(dim=1)
    torch.testing.assert_close(cells.flatten(2).mT, patches)
