- name: Restart ballpass
  ansible.builtin.systemd:
    name: ballpass
    state: restarted
  when: ballpass_root == "" and ballpass_service is not changed
