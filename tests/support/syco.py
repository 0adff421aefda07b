"""The syco command, with the scripted engine installed: `python -m tests.support.syco`."""

from syco.cli import main
from tests.support import scripted

scripted.install()
main(prog_name="syco")
