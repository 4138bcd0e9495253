"""Projects to try Vetloop on: an order agent on a scripted model, and a ticket router on a recorded one.

Start at `orders`.
"""

from core.demo.orders import fill_orders
from core.demo.tickets import fill_tickets

__all__ = ["fill_orders", "fill_tickets"]
