/* What a launcher starts on each node: it runs its part of a trial and reports through a folder.
 *
 * The folder holds the request. Each task keeps a report there, replaced by atomic rename, and
 * goes on until a stop file appears: only the search sees all the nodes, so it alone decides. */
#pragma once

/* The hidden subcommand that runs node_main, given the folder. */
#define NODE_COMMAND "internal-node"

#define NODE_REPORT_KIND "bsguard node report"
#define NODE_REPORT_PATTERN "node-*.json"
#define NODE_STOP_FILE "stop"

/* A request with no command asks for the node's cards. */
int node_main(int argc, char **argv);
