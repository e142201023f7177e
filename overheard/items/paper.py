from learning.engines.items.paper import paper_items as paper_items
