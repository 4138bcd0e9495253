"""Readers for every format that runs and scores arrive in. They touch no database. Start at `files`.

The parts of a chat message are read in the same way in every format:

- Arguments or a result that hold JSON become that object or array. Broken JSON stays the string that was
  sent.
- If a tool-call id is used twice, results go to the open calls in order.
- Several text parts become one text, a part to a line. A traced model's chunks are joined without a break.
- A tool that the provider ran, such as a web search, becomes a tool step between the texts around it.
- A result that is flagged as an error, or is only `{"error": ...}`, makes a failed step.
- Cached tokens that the provider counts separately are added to `input_tokens`.
- A reasoning or thinking part becomes the step's `reasoning`.
- An inline image is kept as `{"type": "image", "url": "data:..."}`. A remote one becomes `[image: URL]`.
- A file, audio or a part of an unknown type is kept as sent. An unknown type marks the run as incomplete.
- A chat whose last question got only tool calls has no output.

Values that a database could not store are repaired:

- NaN and Infinity are unknown in a field such as `outcome`, and become text inside an input or output.
- An empty string as a run's label or figure is unknown.
- An integer beyond 64 bits becomes its digits, as text.
- NUL, or half of a surrogate pair, becomes the replacement character.
- Unicode escapes in a string that holds JSON become their characters, so that they can be searched for.
"""

from core.runs.formats.documents import read_runs, read_scores
from core.runs.formats.files import read_file
from core.runs.formats.otlp import read_otlp
from core.runs.formats.otlp_logs import read_otlp_logs
from core.runs.formats.traces import trace_run

__all__ = ["read_file", "read_otlp", "read_otlp_logs", "read_runs", "read_scores", "trace_run"]
