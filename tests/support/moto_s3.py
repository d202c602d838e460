"""moto's S3 on the given port. `moto.server` spends 40% of its time on choosing the service."""

import logging
import sys

from moto.server import MotoRequestHandler, create_backend_app
from werkzeug.serving import run_simple

logging.getLogger("werkzeug").setLevel(logging.WARNING)
application, port = create_backend_app("s3"), int(sys.argv[1])
run_simple("127.0.0.1", port, application, threaded=True, request_handler=MotoRequestHandler)
