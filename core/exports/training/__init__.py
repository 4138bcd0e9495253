"""Verified runs as training data, in OpenAI's formats for fine-tuning. Start at `examples`."""

from core.exports.training.examples import Wanted, fine_tuning_lines, preference_lines

__all__ = ["Wanted", "fine_tuning_lines", "preference_lines"]
