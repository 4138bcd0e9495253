"""Projects to try Vetloop on: a support agent, an order agent and a ticket router.

Start at `support`.
"""

from core.demo.orders import fill_orders
from core.demo.support.story import fill_support
from core.demo.tickets import fill_tickets

__all__ = ["fill_orders", "fill_support", "fill_tickets"]
