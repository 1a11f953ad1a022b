"""From the results of the checks to accept, reject or inconclusive."""
