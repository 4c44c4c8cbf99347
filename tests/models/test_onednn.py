import pytest
import torch

from tasklab.models import onednn as private


@pytest.mark.parametrize("broken", [None, lambda image, kernel, *_: torch.zeros(1, 4, 2, 1)])
def test_a_private_call_that_is_gone_or_wrong_is_not_used(broken, onednn, monkeypatch):
    assert private.is_usable()
    private.is_usable.cache_clear()
    if broken:
        monkeypatch.setattr(torch, "mkldnn_convolution", broken)
    else:
        monkeypatch.delattr(torch, "mkldnn_convolution")
    values, weight = torch.rand(600, 64), torch.rand(8, 64)
    assert not private.is_usable()
    torch.testing.assert_close(private.linear(values, weight), values @ weight.T)
