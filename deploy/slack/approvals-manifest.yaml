# The gateway's app for approvals. Paste this at https://api.slack.com/apps, under "Create New App",
# "From a manifest".
display_information:
  name: Countersign Approvals
  description: Calls that an agent cannot make until a person agrees.
features:
  bot_user:
    display_name: approvals
  app_home:
    messages_tab_enabled: true
    messages_tab_read_only_enabled: true
oauth_config:
  scopes:
    bot:
      - chat:write
      - chat:write.public
      - im:write
      # To find the account that a person wants to link.
      - users:read
      - users:read.email
settings:
  socket_mode_enabled: true
  interactivity:
    is_enabled: true
  org_deploy_enabled: false
  token_rotation_enabled: false
