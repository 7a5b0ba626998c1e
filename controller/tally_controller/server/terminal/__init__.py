"""What the `tally` command needs of a server, beyond Argo's routes and the page's."""

from tally_controller.server.terminal import orders, reading, relay

routes = [route for part in (reading, orders, relay) for route in part.routes]
