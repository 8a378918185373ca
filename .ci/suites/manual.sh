# What the manual tells its reader to run.
npm run --silent test:manual
