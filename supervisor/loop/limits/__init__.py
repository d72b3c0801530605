"""What may start, and what must stop: budgets, holds, disk and memory."""
