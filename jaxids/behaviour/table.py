"""The behaviours that are watched."""

KINDS = {
    "port-scan": "one host tries many ports of another",
    "host-scan": "one host tries the same port on many hosts",
    "flood": "many sources connect to one service at once",
    "password-guessing": "many short connections to a login service",
    "upload": "one host sends another much more than it receives, whole or in pieces",
    "retries": "a host keeps trying a server that does not answer",
    "beacon": "connections at regular intervals",
    "long-connection": "a connection that stays open for hours",
    "burst": "very many connections from one host to one service",
    "new-service": "a known host uses or offers a port for the first time",
    "flow-alerts": "a burst of flow alerts that no behaviour explains",
}
