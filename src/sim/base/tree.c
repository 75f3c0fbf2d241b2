#include "sim/base/tree.h"

#include <stdbool.h>
#include <stddef.h>

/* A hash of the node's address is as good as a random priority, and needs no field. */
static uint64_t priority(const struct tree_node *node)
{
    uint64_t hash = (uintptr_t)node * 0x9e3779b97f4a7c15;
    return (hash ^ hash >> 32) * 0xd6e8feb86659fd93;
}

static bool precedes(const struct tree_node *a, const struct tree_node *b)
{
    return a->key != b->key ? a->key < b->key : (uintptr_t)a < (uintptr_t)b;
}

void tree_insert(struct tree_node **root, struct tree_node *node, uint64_t key)
{
    node->key = key;
    while (*root && priority(*root) > priority(node))
        root = precedes(node, *root) ? &(*root)->left : &(*root)->right;
    struct tree_node *rest = *root, **left = &node->left, **right = &node->right;
    while (rest) {
        if (precedes(rest, node)) {
            *left = rest;
            left = &rest->right;
            rest = rest->right;
        } else {
            *right = rest;
            right = &rest->left;
            rest = rest->left;
        }
    }
    *left = *right = NULL;
    *root = node;
}

void tree_remove(struct tree_node **root, struct tree_node *node)
{
    while (*root != node)
        root = precedes(node, *root) ? &(*root)->left : &(*root)->right;
    struct tree_node *left = node->left, *right = node->right;
    while (left && right) {
        if (priority(left) > priority(right)) {
            *root = left;
            root = &left->right;
            left = left->right;
        } else {
            *root = right;
            root = &right->left;
            right = right->left;
        }
    }
    *root = left ? left : right;
}

struct tree_node *tree_at_most(struct tree_node *root, uint64_t key)
{
    struct tree_node *best = NULL;
    for (; root; root = root->key <= key ? root->right : root->left)
        if (root->key <= key)
            best = root;
    return best;
}

struct tree_node *tree_at_least(struct tree_node *root, uint64_t key)
{
    struct tree_node *best = NULL;
    for (; root; root = root->key >= key ? root->left : root->right)
        if (root->key >= key)
            best = root;
    return best;
}

struct tree_node *tree_find(struct tree_node *root, uint64_t key)
{
    while (root && root->key != key)
        root = key < root->key ? root->left : root->right;
    return root;
}
