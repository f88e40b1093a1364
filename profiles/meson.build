# The shipped profiles. Each is NAME.json here, and is compiled in, so that none can go missing.
agent_names = ['claude', 'codex', 'gemini', 'opencode']
profile_names = ['node', 'python', 'rust', 'go', 'java', 'agent']

members = []
foreach name : profile_names + agent_names
  text = '"@0@": @1@'.format(name, fs.read(name + '.json'))
  members += text.replace('\\', '\\\\').replace('"', '\\"').replace('\n', '\\n')
  install_data(name + '.json', install_dir: get_option('datadir') / 'sbx/profiles')
endforeach

configure_file(output: 'shipped.h', configuration: {
  'SHIPPED_PROFILE_NAMES': '"' + ', '.join(profile_names) + '"',
  'SHIPPED_AGENT_NAMES': '"' + ', '.join(agent_names) + '"',
  'SHIPPED_PROFILES': '"{' + ','.join(members) + '}"',
})
