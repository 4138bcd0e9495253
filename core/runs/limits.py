"""How large an input may be. Each limit is far above real use, and input past it is refused whole."""

MEGABYTE = 1024 * 1024

# A request's body, as sent and again after decompression.
MAX_BODY_BYTES = 64 * MEGABYTE
# The large bodies that one server reads at once. It asks the sender of another to try again.
MAX_BYTES_IN_FLIGHT = 80 * MEGABYTE
# What one write stores, unless a single record is larger. A body past it is read a part at a time.
BATCH_BYTES = 2 * MEGABYTE
# What a file makes us hold at once: a JSON document, one line of JSON Lines, or an unpacked workbook.
MAX_DOCUMENT_BYTES = 256 * MEGABYTE
# Objects and arrays inside one another, within one record.
MAX_NESTING = 100
# Steps in one run, at any depth.
MAX_STEPS = 20_000
