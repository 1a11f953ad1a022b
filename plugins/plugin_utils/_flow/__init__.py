"""The steps of a run, apart from how a module reaches a host. The actions and the simulator both drive them."""
