from . import batch as batch
from . import headline as headline
from . import listening as listening
from . import notebooks as notebooks
from . import publish as publish
from . import render as render
