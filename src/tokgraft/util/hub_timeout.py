"""People set HF_HUB_ETAG_TIMEOUT to years to mean never, and the hub's HTTP client fails on over 24 days."""


def cap_hub_timeout() -> None:
    from huggingface_hub import constants

    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, 86_400)
