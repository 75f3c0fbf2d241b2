/* An ordered set whose nodes live inside the things they order (a treap). */
#pragma once

#include <stdint.h>

/* Nodes with equal keys are allowed. A tree is a pointer to its root, NULL when empty. */
struct tree_node {
    struct tree_node *left, *right;
    uint64_t key;
};

void tree_insert(struct tree_node **root, struct tree_node *node, uint64_t key);
void tree_remove(struct tree_node **root, struct tree_node *node);

/* The node with the nearest key on that side, or NULL. */
struct tree_node *tree_at_most(struct tree_node *root, uint64_t key);
struct tree_node *tree_at_least(struct tree_node *root, uint64_t key);

struct tree_node *tree_find(struct tree_node *root, uint64_t key);
