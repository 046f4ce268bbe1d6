from importlib.util import find_spec

from support import missing


def test_an_update_smaller_than_bfloat16_can_show_is_kept_on_average():
    if not find_spec("peft"):
        missing("the `train` extra is not installed")
    import torch
    from peft import LoraConfig, get_peft_model

    from simlayer.train.merging import merge_adapter

    def share_kept(merge):
        torch.manual_seed(0)
        model = torch.nn.Sequential(torch.nn.Linear(256, 256)).bfloat16()
        before = model[0].weight.detach().float()
        adapted = get_peft_model(model, LoraConfig(target_modules=["0"]))
        torch.nn.init.normal_(model[0].lora_B["default"].weight, std=5e-5)
        update = model[0].get_delta_weight("default").detach().float()
        after = merge(adapted)[0].weight.detach()
        assert after.dtype == torch.bfloat16
        return float(((after.float() - before) * update).sum() / update.square().sum())

    assert share_kept(lambda adapted: adapted.merge_and_unload()) < 0.3
    assert 0.9 < share_kept(merge_adapter) < 1.1
