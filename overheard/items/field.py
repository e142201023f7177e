from learning.engines.items.field import draw_items as draw_items
