---
# Shared by all scenarios. The hosts come from the lab: tests/lab/test_roles.py starts them, and runs Molecule.
prerun: false  # it would install a copy of the collection that shadows this one
ansible:
  executor:
    args:
      ansible_playbook: ["--inventory=${GPUQUAL_LAB_INVENTORY}"]
  playbooks:
    prepare: ../common/snapshot.yml
    side_effect: ../common/unchanged.yml
scenario:
  test_sequence: [prepare, check, side_effect, converge, idempotence, verify]
