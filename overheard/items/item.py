from learning.engines.items.item import TABLE_UNCERTAINTY_DB as TABLE_UNCERTAINTY_DB
from learning.engines.items.item import Item as Item
