connections:
  git: {type: http, pack: gitea, url: "${GITEA_URL}", token: "${GITEA_TOKEN}"}
  mail:
    type: mail
    from: ${MAIL_FROM}
    smtp_url: ${SMTP_URL}
    imap_url: ${IMAP_URL}
    password: ${MAIL_PASSWORD}
