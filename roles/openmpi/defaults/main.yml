---
openmpi_headers: false
