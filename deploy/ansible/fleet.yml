- name: Install and configure ballpass
  hosts: ballpass
  # A few at a time, and no further once one fails.
  serial: [1, 25%]
  max_fail_percentage: 0
  gather_subset: ["!all", "!min", platform]
  become: true
  roles: [ballpass]
