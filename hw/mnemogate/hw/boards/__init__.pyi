from .catalog import BOARDS as BOARDS
from .estimates import estimate as estimate
from .fit import best_fit as best_fit
from .fit import choose_lanes as choose_lanes
from .flow import count_resources as count_resources
from .flow import route as route
from .flow import synthesize as synthesize
