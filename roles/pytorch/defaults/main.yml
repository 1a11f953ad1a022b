---
pytorch_requirements: []
pytorch_index_url: ""
